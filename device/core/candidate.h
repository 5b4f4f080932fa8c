/* Finds the peaks in one lead that could be beats, and scores each by itself.
 *
 * The "SHAP" network sees only the waveform, so it works from a cold start and cannot be led astray by
 * what was learned before. The "MTCH" network adds the match with the beats seen so far, and with
 * those that both leads showed in calm.
 * Sizes are log2 of the sharpness, Q8, so that gain drops out of their differences. */
#ifndef PB_CANDIDATE_H
#define PB_CANDIDATE_H

#include "calm.h"
#include "net.h"
#include "series.h"
#include "trace.h"

#define PB_CANDIDATE_LAG_CELLS 6     /* a peak is scored when this many more cells are known */
#define PB_SAME_SHAPE 218            /* likeness of 0.85 */
#define PB_QUIET (5 * PB_ONE / 2)    /* a beat's size over its surroundings' in a clean signal */
#define PB_RESTLESS (3 * PB_ONE / 4) /* of pb_unrest */
#define PB_OBVIOUS_LOGIT (9 * PB_ONE)

typedef struct {
    pb_shape shape;         /* of the slope, which whitens motion noise */
    uint32_t time;          /* ms, wrapping */
    int16_t size, surround; /* the peak's size, and the mean over the 2 s around it */
    int16_t sway;           /* log2 of the wave's mean height around it: motion raises it */
    int16_t height; /* log2 of its own, in uV from peak to peak: a wide beat is no sharper than a P wave, but taller */
    int16_t shape_logit, score;
    int16_t likeness; /* to the nearest template */
    int16_t gain;     /* of the best calm template: see pb_fit */
    pb_link link;
    int8_t shift_ms; /* from `time` to where that template fits best */
    uint8_t lead, slot;
    bool obvious; /* the networks were skipped */
} pb_candidate;

/* What is known of one lead's beats. */
typedef struct {
    pb_bank bank;
    pb_calm calm;
    int16_t level, surround;          /* running means over beats; level is 0 until the first */
    int16_t calm_surround, calm_sway; /* against the level, in the calmest of the last minutes */
    int16_t clutter;                  /* running share of the sizeable peaks that match no common template, Q8 */
    int16_t unrest[PB_SLOTS];         /* pb_unrest when each template was learned, at its least */
    int16_t loudest;                  /* the largest recent size, decaying */
    int16_t stale_cells;              /* since the last beat was learned */
    int16_t lag_ms;                   /* of the usual beat's peak behind the other lead's */
    uint8_t credit[PB_SLOTS];         /* more beats of each template that may pass as obvious */
} pb_profile;

typedef struct {
    pb_net shape, match;
} pb_scorers;

bool pb_scorers_open(pb_scorers *scorers, pb_bytes tables);

/* Looks at one more cell of a lead. `other` is the other lead's profile, which is empty if there is none.
 * Returns true if *found is a peak worth weighing against its neighbours. */
bool pb_candidate_find(const pb_scorers *scorers, const pb_trace *trace, int lead, pb_profile *profile,
                       const pb_profile *other, pb_candidate *found, pb_sink *sink);

/* Learns from a candidate that is surely a beat, and returns its template. */
int pb_profile_learn(pb_profile *profile, const pb_candidate *beat);

/* When the beat was, if the candidate is one: ms, wrapping. */
static inline uint32_t pb_fitted_time(const pb_candidate *candidate)
{
    return candidate->time + (uint32_t)candidate->shift_ms;
}

/* Whether several beats of one shape have been seen. */
static inline bool pb_is_established(const pb_profile *profile)
{
    return profile->bank.share[pb_bank_commonest(&profile->bank)] > 3 * PB_ONE_BEAT;
}

/* A size against the lead's beats; 0 while none is known. */
static inline int32_t pb_above_level(const pb_profile *profile, int32_t size)
{
    return profile->level ? pb_clamp(size - profile->level, -6 * PB_ONE, 4 * PB_ONE) : 0;
}

/* A candidate's height against the usual beat's in calm; 0 while that is not known. */
static inline int32_t pb_taller(const pb_profile *profile, const pb_candidate *candidate)
{
    return profile->calm.size ? candidate->height - profile->calm.height : 0;
}

/* How much noisier it is around a candidate than when the lead was calm: log2, Q8. */
static inline int32_t pb_unrest(const pb_profile *profile, const pb_candidate *candidate)
{
    return (pb_above_level(profile, candidate->surround) - profile->calm_surround +
            pb_above_level(profile, candidate->sway) - profile->calm_sway) /
           2;
}

#endif

#include "sequence.h"

#include "rules.h"

enum { OTHER_LEAD_INPUTS = 8, T_WAVE_MS = 420, TYPICAL_INTERVAL = 2469 /* 800 ms */ };

typedef struct {
    const pb_candidate *candidate;
    int32_t score, after_ms;
} neighbour;

typedef struct {
    neighbour twin, before, after; /* at the same time in the other lead; too close to be another beat */
    neighbour soon, next;          /* where a T wave would be; the likeliest next beat */
    int32_t support;               /* best score one usual interval later */
    int32_t alternative;           /* best score of another candidate one usual interval after the beat before */
} neighbours;

static void consider(neighbour *best, const pb_candidate *candidate, int32_t score, int32_t after_ms)
{
    if (score > best->score) *best = (neighbour){candidate, score, after_ms};
}

static int32_t off_rhythm(const pb_detector *detector, int32_t ms)
{
    return pb_log_interval(ms) - detector->usual_interval;
}

static int32_t on_rhythm_score(const pb_detector *detector, int32_t score, int32_t ms)
{
    return pb_min(score, 4 * PB_ONE) - 16 * pb_abs(off_rhythm(detector, ms));
}

static void survey(const pb_detector *detector, const pb_candidate *self, int32_t since_ms, neighbours *around)
{
    neighbour nobody = {NULL, PB_NO_SCORE, 0};
    *around = (neighbours){nobody, nobody, nobody, nobody, nobody, PB_NO_SCORE, PB_NO_SCORE};
    for (uint32_t position = detector->oldest; position != detector->end; position++) {
        const pb_candidate *other = pb_queued(detector, position);
        int32_t after_ms = (int32_t)(other->time - self->time), score = other->score;
        if (other == self || after_ms < -PB_REFRACTORY_MS || after_ms > PB_LOOK_AHEAD_MS) continue;
        if (pb_abs(after_ms) <= PB_SAME_BEAT_MS && other->lead != self->lead) {
            consider(&around->twin, other, score, after_ms);
        } else if (after_ms <= PB_REFRACTORY_MS) {
            consider(after_ms < 0 ? &around->before : &around->after, other, score, after_ms);
        } else {
            if (after_ms <= T_WAVE_MS) consider(&around->soon, other, score, after_ms);
            /* Among sure beats the first is the next. */
            consider(&around->next, other, pb_min(score, 3 * PB_ONE) - after_ms / 8, after_ms);
            around->support = pb_max(around->support, on_rhythm_score(detector, score, after_ms));
        }
        if (after_ms > PB_SAME_BEAT_MS)
            around->alternative = pb_max(around->alternative, on_rhythm_score(detector, score, since_ms + after_ms));
    }
}

/* Steep near 0 and level beyond half an octave, as "in step or not" is. */
static int16_t distance(int32_t octaves) { return (int16_t)pb_min(4 * pb_abs(octaves), 2 * PB_ONE); }

/* Fills in the first `count` of 7 features. */
static int16_t *describe_neighbour(const pb_detector *detector, const pb_candidate *self, const neighbour *other,
                                   int32_t since_ms, int count, int16_t *f)
{
    memset(f, 0, 7 * sizeof *f);
    f[0] = PB_NO_SCORE / 4;
    if (!other->candidate) return f + count;
    int32_t own = off_rhythm(detector, other->after_ms), skipping = off_rhythm(detector, since_ms + other->after_ms);
    f[0] = other->candidate->score / 4;
    f[1] = pb_feature(own);
    f[2] = distance(skipping);          /* small if the candidate would split one normal interval */
    f[3] = distance(skipping - PB_ONE); /* small if it would be followed by a compensatory pause */
    f[4] = distance(own);
    if (other->candidate->lead == self->lead) {
        f[5] = pb_feature(other->candidate->size - self->size);
        f[6] = (int16_t)pb_closeness(pb_likeness(&other->candidate->shape, &self->shape));
    }
    return f + count;
}

/* An ectopic focus keeps its coupling interval and the pause after it. Artifact that looks like it does not. */
static int16_t *describe_habits(const pb_witness *own, const pb_candidate *self, int32_t since_ms, int32_t next_ms,
                                int16_t *f)
{
    bool known = self->likeness >= PB_SAME_SHAPE * 7 / 8;
    *f++ = known ? distance(pb_log_interval(since_ms) - own->before[self->slot]) : PB_ONE;
    *f++ = known && next_ms ? distance(pb_log_interval(next_ms) - own->after[self->slot]) : PB_ONE;
    *f++ = own->last_slot < PB_SLOTS ? pb_feature(3 * (pb_log_interval(since_ms) - own->after[own->last_slot])) : 0;
    return f;
}

/* The mean size of 16 cells. */
static int32_t mean_size(const int16_t *peak)
{
    int32_t sum = 0;
    for (int i = 0; i < 16; i++) sum += peak[i];
    return sum / 16;
}

static int16_t *describe_timing(const pb_detector *detector, int32_t since_ms, int16_t *f)
{
    int32_t since = pb_log_interval(since_ms), late = since - detector->usual_interval;
    int32_t usual_ms = (int32_t)pb_exp2(detector->usual_interval);
    *f++ = pb_feature(since - TYPICAL_INTERVAL);
    *f++ = pb_feature(late);
    *f++ = distance(late);
    *f++ = distance(since - detector->interval[0]);
    *f++ = distance(since - detector->interval[1]);
    *f++ = distance(pb_abs((since_ms + usual_ms / 2) % usual_ms - usual_ms / 2) * PB_ONE / usual_ms);
    *f++ = (int16_t)(2 * pb_max(T_WAVE_MS - since_ms, 0));
    *f++ = (int16_t)(4 * detector->unevenness);
    *f++ = pb_feature(detector->usual_interval - TYPICAL_INTERVAL);
    *f++ = (int16_t)(detector->intervals_seen * 32);
    *f++ = detector->last_logit / 8;
    *f++ = detector->best_rejected / 4;
    *f++ = pb_feature(2 * detector->usual_doubt);
    return f;
}

/* A lead that shows no ECG counts as absent, but for how large it is at this instant. */
static void describe_other_lead(const pb_detector *detector, const pb_trace *trace, const pb_candidate *self, int cell,
                                const neighbour *twin, int16_t *f)
{
    const pb_witness *other = &detector->witness[!self->lead];
    memset(f, 0, OTHER_LEAD_INPUTS * sizeof *f);
    if (trace->leads == 1) return;
    const int16_t *peak = trace->lead[!self->lead].peak + cell;
    int32_t there = pb_max(peak[0], peak[1]), surround = mean_size(peak - 8);
    if (there <= PB_ONE) return;
    *f++ = PB_ONE;
    *f++ = other->trust;
    *f++ = (int16_t)((twin->score - PB_NO_SCORE) / 6);
    *f++ = (int16_t)(twin->score * other->trust / (4 * PB_ONE));
    *f++ = (int16_t)(twin->candidate ? 3 * (PB_SAME_BEAT_MS - pb_abs(twin->after_ms)) : 0);
    *f++ = (int16_t)(pb_above_level(&other->profile, there) / 2);
    *f++ = (int16_t)(pb_above_level(&other->profile, surround) / 2);
    *f = pb_feature((there - surround) / 2);
}

/* The series that the candidate would join, against those of the candidates that would exclude it. */
static int16_t *describe_series(const pb_detector *detector, const pb_candidate *self, int32_t since_ms, int16_t *f)
{
    const pb_series *series = &detector->series;
    int32_t steady_ms = series->steady_ms / 4, rival = 0, onward = -4 * PB_ONE;
    for (uint32_t position = detector->oldest; position != detector->end; position++) {
        const pb_candidate *other = pb_queued(detector, position);
        int32_t after_ms = (int32_t)(pb_fitted_time(other) - pb_fitted_time(self));
        int32_t evidence = pb_series_evidence(other->score);
        if (pb_abs(after_ms) > PB_SAME_BEAT_MS && pb_abs(after_ms) < steady_ms * 5 / 8)
            rival = pb_max(rival, other->link.support + evidence);
        onward = pb_max(onward, evidence - pb_series_cost(series, after_ms - steady_ms));
    }
    *f++ = self->link.support / 12;
    *f++ = pb_feature(self->link.behind / 4);
    *f++ = pb_feature((self->link.support + pb_series_evidence(self->score) - rival) / 4);
    *f++ = (int16_t)(onward / 4);
    *f++ = pb_feature(pb_series_cost(series, since_ms + self->shift_ms - steady_ms) / 4);
    return f;
}

/* How closely the wave repeats after `lag` samples, over the two cycles before `wave` + lag: log2, Q8. */
static int32_t periodicity(const int16_t *wave, int lag)
{
    enum { POINTS_A_CYCLE = 16 };
    uint32_t change = 1, travel = 1;
    for (int i = 0; i < 2 * POINTS_A_CYCLE; i++) {
        const int16_t *at = wave - 2 - lag * i / POINTS_A_CYCLE;
        int32_t earlier = at[2] - at[-2], later = at[lag + 2] - at[lag - 2];
        change += (uint32_t)pb_abs(later - earlier);
        travel += (uint32_t)(pb_abs(later) + pb_abs(earlier));
    }
    return pb_log2(travel) - pb_log2(change);
}

/* A smooth tachycardia has no peak that looks like a beat by itself. It shows in that each cycle repeats the
 * last, and its troughs in that they are the beat before turned over. Returns the periodicity. */
static int32_t describe_repeats(const pb_detector *detector, const int16_t *wave, const pb_candidate *self,
                                int32_t since_ms, int16_t *f)
{
    const pb_witness *own = &detector->witness[self->lead];
    neighbour copy = {NULL, PB_NO_SCORE, PB_LOOK_AHEAD_MS};
    for (uint32_t position = detector->undecided; position != detector->end; position++) {
        const pb_candidate *other = pb_queued(detector, position);
        int32_t after_ms = (int32_t)(other->time - self->time);
        if (other->lead != self->lead || after_ms <= PB_SHORTEST_CYCLE_MS || after_ms > PB_LOOK_AHEAD_MS) continue;
        /* Among close copies the first is the next. */
        int32_t unlike = pb_abs(other->size - self->size) / 4 + after_ms / 8;
        consider(&copy, other, pb_likeness(&other->shape, &self->shape) - unlike, after_ms);
    }
    int32_t cycle = pb_log_interval(copy.after_ms), as_last = pb_likeness(&own->last_shape, &self->shape);
    *f++ = (int16_t)(copy.candidate ? pb_closeness(pb_likeness(&copy.candidate->shape, &self->shape)) : 0);
    *f++ = pb_feature(cycle - TYPICAL_INTERVAL);
    *f++ = pb_feature(2 * (pb_log_interval(since_ms) - cycle));
    int32_t repeats = *f++ = pb_feature(copy.candidate ? periodicity(wave, (copy.after_ms + 4) / 8) : 0);
    *f++ = (int16_t)as_last;
    *f++ = (int16_t)pb_closeness(as_last);
    *f++ = pb_feature(own->last_size ? (self->size - own->last_size) / 2 : 0);
    *f++ = pb_feature(self->gain / 2);
    *f++ = pb_feature(pb_taller(&own->profile, self));
    *f++ = pb_feature(own->profile.calm.size ? (self->size - own->profile.calm.size) / 2 : 0);
    *f = pb_feature((self->size - self->sway) / 2);
    return repeats;
}

int32_t pb_sequence_describe(const pb_detector *detector, const pb_trace *trace, uint32_t position, int16_t *f)
{
    const pb_candidate *self = pb_queued(detector, position);
    const pb_witness *own = &detector->witness[self->lead];
    int32_t since_ms = (int32_t)(self->time - detector->last_time);
    neighbours around;
    survey(detector, self, since_ms, &around);
    int index = pb_trace_index(trace, pb_trace_unwrap(trace, self->time)), cell = (index - PB_CELL / 2) / PB_CELL;
    const int16_t *ahead = trace->lead[self->lead].peak + pb_min(cell + 2, trace->cell - 15);
    int32_t noise_ahead = pb_above_level(&own->profile, mean_size(ahead)) - own->profile.calm_surround;

    *f++ = self->score / 4;
    *f++ = pb_feature(self->shape_logit / 4);
    *f++ = (int16_t)pb_closeness(self->likeness);
    *f++ = (int16_t)(pb_above_level(&own->profile, self->size) / 2);
    *f++ = (int16_t)(pb_above_level(&own->profile, self->surround) / 2);
    *f++ = pb_feature(pb_unrest(&own->profile, self));
    *f++ = 2 * own->profile.clutter;
    *f++ = own->trust;
    f = describe_timing(detector, since_ms, f);
    *f++ = (int16_t)(around.before.score / 4);
    *f++ = (int16_t)(around.after.score / 4);
    *f++ = (int16_t)(around.support / 4);
    *f++ = (int16_t)(around.alternative / 4);
    *f++ = pb_feature(on_rhythm_score(detector, self->score, since_ms) / 4);
    f = describe_neighbour(detector, self, &around.soon, since_ms, 3, f);
    f = describe_neighbour(detector, self, &around.next, since_ms, 7, f);
    f = describe_habits(own, self, since_ms, around.next.after_ms, f);
    *f++ = pb_feature(noise_ahead / 2);

    describe_other_lead(detector, trace, self, cell, &around.twin, f);
    f = describe_series(detector, self, since_ms, f + OTHER_LEAD_INPUTS);
    return describe_repeats(detector, trace->lead[self->lead].wave + index, self, since_ms, f);
}

/* The rhythm stage: beats in; a verdict for each 30 s epoch, and AF episodes, out.
 *
 * Delay  An epoch is judged as it ends. An edge is reported with the first epoch that settles it. */
#ifndef PB_RHYTHM_H
#define PB_RHYTHM_H

#include "af.h"

#define PB_EPOCH_MS 30000
#define PB_LONGEST_RR_MS 5000 /* a longer interval is never part of an episode */

/* A row of the tap "AFIN": eight fields of pb_beat, a flag for each lead, then each lead around the R peak. */
#define PB_SHOWN_FIELDS 10
#define PB_SHOWN_WAVE 112

typedef struct {
    int count, judged, unwindowed;
    int32_t evidence; /* for AF, in the latest epoch with a verdict */
    int32_t history;  /* the mean logit of about the last quarter of an hour */
    pb_net window_net, atrial_net, rr_net, signal_net;
    pb_bayes bayes;
    uint8_t mode;
    bool has_signal;
    int64_t epoch_start_ms, now_ms, last_beat_ms;
    int64_t readable_since_ms;
    pb_episodes episodes;
    pb_atria atria[PB_MAX_LEADS];
    pb_interval intervals[PB_AF_MAX_INTERVALS]; /* the first `judged` are the end of the epoch before */
} pb_rhythm;

/* `mode` is a pb_mode. Without a signal only the beats' times are used. */
pb_status pb_rhythm_init(pb_rhythm *rhythm, pb_bytes tables, int mode, bool has_signal);

/* Beats come in time order. */
void pb_rhythm_beat(pb_rhythm *rhythm, const pb_beat *beat, pb_sink *sink);

/* Every beat before now_ms has been given, and the time since the last call was readable or not. */
void pb_rhythm_advance(pb_rhythm *rhythm, int64_t now_ms, bool readable, pb_sink *sink);

/* Judges the last part of an epoch and closes an open episode. */
void pb_rhythm_finish(pb_rhythm *rhythm, int64_t end_ms, pb_sink *sink);

#endif

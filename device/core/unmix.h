/* Motion removal: takes out of lead 0 the artifact that it shares with lead 1 (docs/motion.md).
 *
 *     reference = aligned lead 1 - leak * lead 0    holds no ECG, once the leak is right
 *     output    = lead 0 - taps * reference         so the ECG passes unchanged, whatever the taps are
 *
 * The leak is learned on QRS complexes and the taps between them (unmix_fit.h). Whatever lag the taps find is
 * handed to the aligner (unmix_align.h). The taps are applied only while the gate finds that this model holds
 * (unmix_gate.h); otherwise lead 0 comes out bit for bit.
 *
 * Data    Counts, with any offset. Lead 0 keeps its own offset, scale and polarity.
 * Time    A tick is the whole number of frames that lasts about 8 ms. The taps are a tick apart.
 * State   *u is the caller's. The output does not depend on how the stream is split. */
#ifndef PB_UNMIX_H
#define PB_UNMIX_H

#include "chain.h"
#include "unmix_align.h"
#include "unmix_fit.h"
#include "unmix_gate.h"

typedef struct {
    int64_t mean;                     /* counts, Q28 */
    int32_t offset;                   /* its whole part */
    int32_t held;                     /* the last aligned sample that was not in a gap */
    int32_t sum;                      /* of this tick's samples */
    int32_t earlier[PB_UNMIX_STRIDE]; /* the sums of the ticks before */
} pb_unmix_lead;

typedef struct {
    pb_unmix_lead lead[2];
    uint32_t at, ticks, tick_frames, frames_left;
    int32_t slope_scale, level_scale;
    uint32_t missing; /* frames for which a lead has been in a gap */
    uint32_t age;     /* strides in the running means */
    uint32_t blind;   /* ticks until a gap or a step has left the filters */
    bool applying;
    int32_t leak, taps[PB_UNMIX_TAPS]; /* as applied, gliding to what has been learned: Q16 */
    int32_t removed, fading;           /* counts: last taken off lead 0, and what is left of it after a halt */
    int32_t newest_slope;              /* of lead 0 */
    pb_unmix_tick tick;
    pb_unmix_gate gate;
    pb_unmix_fit fit;
    pb_unmix_aligner aligner;
    int32_t reference[PB_UNMIX_RING], frames[PB_UNMIX_RING][2];
} pb_unmix;

/* The tables are checked ones. An optional section "UNMX" holds a calibration to start from. */
pb_status pb_unmix_init(pb_unmix *u, pb_bytes tables, pb_config config);

/* Frames by which the output lags: constant, and at most 40 ms. The first that many mean nothing. */
uint32_t pb_unmix_delay(const pb_unmix *u);

/* in, out: interleaved counts or PB_GAP; they may be the same buffer. Gaps stay gaps, and a changed sample
 * is within 2^27. Lead 1 comes out as it went in, but as PB_GAP while artifact is being removed: it then holds
 * nothing but that artifact and what lead 0 shows better. */
void pb_unmix_run(pb_unmix *u, const int32_t *in, int32_t *out, size_t frames);

#endif

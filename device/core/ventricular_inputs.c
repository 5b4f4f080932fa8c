#include "ventricular_inputs.h"

#include "sequence.h"

enum {
    SHARED_INPUTS = 8,
    STALE_MS = 1500,
    LEAD_INPUTS = PB_SPECTRUM_INPUTS + PB_TREND_INPUTS + 1,
    FAMILIAR = 218,         /* likeness of 0.85 */
    TYPICAL_INTERVAL = 2295 /* 500 ms */
};

void pb_recent_follow(pb_recent *recent, const pb_classifier *classifier, const pb_beat *beat, int32_t next_rr_ms)
{
    if (next_rr_ms) {
        int32_t off = pb_log_interval(next_rr_ms) - TYPICAL_INTERVAL - recent->interval;
        recent->interval += (int16_t)(off / 2);
        recent->scatter += (int16_t)((pb_min(4 * pb_abs(off), 3 * PB_ONE) - recent->scatter) / 4);
    }
    recent->doubt += (int16_t)((pb_log2(32768u - (uint32_t)beat->confidence) / 4 - recent->doubt) / 4);
    recent->quality += (int16_t)((4 * beat->quality - recent->quality) / 2);
    bool known = pb_is_known_at_rest(&classifier->morphology[0]) || pb_is_known_at_rest(&classifier->morphology[1]);
    bool familiar = known && beat->likeness >= FAMILIAR && beat->label != 'V';
    recent->unfamiliar = (uint8_t)(familiar ? 0 : pb_min(recent->unfamiliar + 1, UINT8_MAX));
    recent->fast = next_rr_ms < PB_LONGEST_VT_RR_MS;
}

/* Of two logs of intervals: steep near 0, and level beyond half an octave. */
static int16_t mismatch(int32_t a, int32_t b) { return (int16_t)pb_min(4 * pb_abs(a - b), 2 * PB_ONE); }

bool pb_recent_describe(pb_recent *recent, const pb_trace *trace, const pb_classifier *classifier,
                        const int16_t *qrs_sizes, int32_t beatless_ms, int run, int16_t *f)
{
    int32_t period_ms = 0;
    memset(f, 0, PB_VENTRICULAR_INPUTS * sizeof *f);
    /* What beats of long ago were like says nothing of this instant. */
    bool beating = beatless_ms < STALE_MS;
    f[0] = recent->period_change;
    f[1] = (int16_t)pb_clamp(beatless_ms / 4, 0, 3 * PB_ONE);
    if (beating) {
        f[2] = recent->interval;
        f[3] = recent->scatter;
        f[4] = recent->doubt;
        f[5] = recent->quality;
        f[6] = (int16_t)(pb_log2(recent->unfamiliar + 1u) / 4);
        f[7] = (int16_t)(pb_min(run, 8) * PB_ONE / 8);
    }
    f += SHARED_INPUTS;
    /* A lead with no signal is left out, so that the network sees the other as it would a single one. */
    for (int l = 0; l < trace->leads; l++) {
        int32_t own_ms = pb_spectrum_describe(&trace->lead[l], trace->cell - PB_WINDOW_LAG_CELLS, qrs_sizes[l], f);
        if (!own_ms) continue;
        f += LEAD_INPUTS;
        if (beating) {
            memcpy(f - 1 - PB_TREND_INPUTS, classifier->morphology[l].trend, sizeof classifier->morphology[l].trend);
            f[-1] = mismatch(pb_log_interval(own_ms), TYPICAL_INTERVAL + recent->interval);
        }
        if (!period_ms) period_ms = own_ms;
    }
    if (!period_ms) return false;
    int32_t change = mismatch(pb_log_interval(period_ms), pb_log_interval(recent->period_ms));
    recent->period_change += (int16_t)((change - recent->period_change) / 8);
    recent->period_ms = (int16_t)period_ms;
    return true;
}

#include "ventricular.h"

#include "sequence.h"
#include "spectrum.h"

#define VENTRICULAR_TAG PB_TAG('V', 'E', 'N', 'T')

enum { OTHER, TACHYCARDIA, FLUTTER, NOISE, OUTPUTS };
enum {
    SHARED_INPUTS = 8,
    LEAD_INPUTS = PB_SPECTRUM_INPUTS + PB_TREND_INPUTS + 1,
    INPUTS = SHARED_INPUTS + PB_MAX_LEADS * LEAD_INPUTS,
    LOOK_AHEAD_CELLS = 9, /* after the window; with half of that, the instant judged is 1.8 s ago, as beats are */
    JUDGED_LAG_MS = (LOOK_AHEAD_CELLS + PB_SPECTRUM_CELLS / 2) * PB_CELL_MS,
    HALF_STEP_MS = PB_VENTRICULAR_STEP_MS / 2,
    RUN_BEATS = 3,
    RUN_MS = 1200,          /* for the first three: 100 a minute */
    LONGEST_RR_MS = 750,    /* within a VT, whose rate may sag */
    SLOWEST_PAIR_MS = 1320, /* two intervals at 91 a minute end it */
    PROTECTED_BEATS = 12,   /* of a run, that teach nothing even if the network does not confirm it */
    OVERDUE_MS = 1300,
    EDGE_MS = 1000,        /* a V beat this near to where the network puts an edge is the edge */
    FAMILIAR = 218,        /* likeness of 0.85 */
    MAX_ODDS = 4 * PB_ONE, /* of one step: successive windows overlap, and are not independent evidence */
    OPENING = 7 * PB_ONE,
    MAX_EVIDENCE = 14 * PB_ONE,
    TURNING = 10 * PB_ONE,
    NOISY = 3 * PB_ONE,
    TYPICAL_INTERVAL = 2295 /* 500 ms */
};

bool pb_ventricular_init(pb_ventricular *stage, pb_bytes tables)
{
    memset(stage, 0, sizeof *stage);
    stage->interval = TYPICAL_INTERVAL;
    return pb_net_open(&stage->net, pb_tables_find(tables, VENTRICULAR_TAG), INPUTS) == OUTPUTS;
}

bool pb_ventricular_allows_learning(const pb_ventricular *stage)
{
    return !stage->sustained && (stage->run < RUN_BEATS || stage->run > PROTECTED_BEATS);
}

static void emit_edge(const pb_ventricular *stage, pb_kind edge, int64_t time_ms, pb_sink *sink)
{
    /* The waveform's period stands in where too few beats were found. */
    int32_t cycle_us = stage->intervals >= 2 ? (int32_t)(1000 * (int64_t)stage->intervals_ms / stage->intervals)
                                             : 1000 * stage->period_ms;
    int32_t bpm = stage->open == PB_VT && cycle_us ? (60000000 + cycle_us / 2) / cycle_us : 0;
    pb_emit(sink, time_ms, edge, stage->open, bpm, 0, 0);
}

static void close_episode(pb_ventricular *stage, pb_sink *sink)
{
    if (!stage->open) return;
    emit_edge(stage, PB_OFFSET, stage->until_ms, sink);
    stage->open = 0;
    stage->intervals = stage->intervals_ms = 0;
}

/* Starts an episode, or turns the one under way into the other kind. Episodes never overlap. */
static void open_episode(pb_ventricular *stage, pb_span kind, int64_t from_ms, int64_t until_ms, pb_sink *sink)
{
    if (stage->open && from_ms > stage->from_ms + RUN_MS) stage->until_ms = from_ms;
    close_episode(stage, sink);
    stage->from_ms = from_ms > stage->until_ms ? from_ms : stage->until_ms;
    stage->until_ms = until_ms > stage->from_ms ? until_ms : stage->from_ms + HALF_STEP_MS;
    stage->open = (uint8_t)kind;
    emit_edge(stage, PB_ONSET, stage->from_ms, sink);
}

static void follow_beats(pb_ventricular *stage, const pb_classifier *classifier, const pb_beat *beat,
                         int32_t next_rr_ms)
{
    if (next_rr_ms) {
        int32_t off = pb_log_interval(next_rr_ms) - stage->interval;
        stage->interval += (int16_t)(off / 2);
        stage->scatter += (int16_t)((pb_min(4 * pb_abs(off), 3 * PB_ONE) - stage->scatter) / 4);
    }
    stage->confidence += (int16_t)((pb_log2(32768u - (uint32_t)beat->confidence) / 4 - stage->confidence) / 4);
    stage->quality += (int16_t)((4 * beat->quality - stage->quality) / 2);
    bool known = pb_is_known_at_rest(&classifier->morphology[0]) || pb_is_known_at_rest(&classifier->morphology[1]);
    bool familiar = known && beat->likeness >= FAMILIAR && beat->label != 'V';
    stage->unfamiliar = (uint8_t)(familiar ? 0 : pb_min(stage->unfamiliar + 1, UINT8_MAX));
    stage->fast = next_rr_ms < LONGEST_RR_MS;
}

void pb_ventricular_beat(pb_ventricular *stage, const pb_classifier *classifier, pb_beat *beat, int32_t next_rr_ms,
                         pb_sink *sink)
{
    follow_beats(stage, classifier, beat, next_rr_ms);
    int64_t time_ms = beat->time_ms, before_ms = stage->last_ms;
    bool fast = time_ms - before_ms <= LONGEST_RR_MS && before_ms;
    stage->last_ms = time_ms;
    /* The wearer's usual beat, after a pause, ends an episode more surely than the network can. */
    if (!fast && !stage->unfamiliar) stage->evidence = stage->sustained = 0;
    if (stage->sustained && (fast || stage->open == PB_FLUTTER))
        beat->label = 'V';
    else if (stage->noise > NOISY && beat->label == 'V')
        beat->label = 'Q';

    bool slowed = stage->open && beat->rr_ms + stage->last_rr_ms > SLOWEST_PAIR_MS;
    bool goes_on = beat->label == 'V' && fast && stage->run && (stage->sustained || (beat->rr_ms && !slowed));
    stage->last_rr_ms = beat->rr_ms;
    if (!goes_on && !stage->sustained) close_episode(stage, sink);
    if (!goes_on && !stage->open) stage->intervals = stage->intervals_ms = 0;
    if (!goes_on) stage->run = 0, stage->run_from_ms = time_ms;
    if (beat->label != 'V') return;
    stage->run += stage->run < UINT8_MAX;
    stage->last_v_ms = time_ms;
    if (goes_on && stage->intervals_ms < INT32_MAX / 2)
        stage->intervals++, stage->intervals_ms += (int32_t)(time_ms - before_ms);

    if (stage->open) {
        if (time_ms > stage->until_ms && stage->open == PB_VT) stage->until_ms = time_ms;
    } else if (stage->run == RUN_BEATS && time_ms - stage->run_from_ms <= RUN_MS) {
        open_episode(stage, PB_VT, stage->run_from_ms, time_ms, sink);
    } else if (stage->run == RUN_BEATS) { /* too slow so far: the last two may yet start one */
        stage->run--, stage->run_from_ms = before_ms;
        stage->intervals = 1, stage->intervals_ms = (int32_t)(time_ms - before_ms);
    }
}

/* Of two logs of intervals: steep near 0, and level beyond half an octave. */
static int16_t mismatch(int32_t a, int32_t b) { return (int16_t)pb_min(4 * pb_abs(a - b), 2 * PB_ONE); }

/* Returns false if no lead has a signal. */
static bool describe(pb_ventricular *stage, const pb_trace *trace, const pb_classifier *classifier,
                     const int16_t *qrs_sizes, int32_t beatless_ms, int16_t *f)
{
    int32_t period_ms = 0;
    memset(f, 0, INPUTS * sizeof *f);
    *f++ = (int16_t)(stage->interval - TYPICAL_INTERVAL);
    *f++ = stage->scatter;
    *f++ = stage->confidence;
    *f++ = stage->quality;
    *f++ = (int16_t)pb_clamp(beatless_ms / 4, 0, 3 * PB_ONE);
    *f++ = (int16_t)(pb_log2(stage->unfamiliar + 1u) / 4);
    *f++ = (int16_t)(pb_min(stage->run, 8) * 32);
    *f++ = stage->period_change;
    /* A lead with no signal is left out, so that the network sees the other as it would a single one. */
    for (int l = 0; l < trace->leads; l++) {
        int32_t own_ms = pb_spectrum_describe(&trace->lead[l], trace->cell - LOOK_AHEAD_CELLS, qrs_sizes[l], f);
        if (!own_ms) continue;
        memcpy(f + PB_SPECTRUM_INPUTS, classifier->morphology[l].trend, sizeof classifier->morphology[l].trend);
        f += LEAD_INPUTS;
        f[-1] = mismatch(pb_log_interval(own_ms), stage->interval);
        if (!period_ms) period_ms = own_ms;
    }
    if (!period_ms) return false;
    int32_t change = mismatch(pb_log_interval(period_ms), pb_log_interval(stage->period_ms));
    stage->period_change += (int16_t)((change - stage->period_change) / 8);
    stage->period_ms = (int16_t)period_ms;
    return true;
}

static int32_t add_odds(int32_t sum, int32_t odds, int32_t low, int32_t high)
{
    return pb_clamp(sum + pb_clamp(odds, -MAX_ODDS, MAX_ODDS), low, high);
}

/* Follows which kind a sustained rhythm is. `odds` are for flutter. */
static void follow_kind(pb_ventricular *stage, int32_t odds, int64_t time_ms, pb_sink *sink)
{
    stage->flutter = (int16_t)add_odds(stage->flutter, odds, -TURNING, TURNING);
    pb_span kind = stage->flutter > 0 ? PB_FLUTTER : PB_VT;
    if (!stage->sustained) return;
    if (!stage->open) {
        bool led_by_run = stage->run && stage->run_from_ms < stage->rising_ms + EDGE_MS;
        open_episode(stage, kind, led_by_run ? stage->run_from_ms : stage->rising_ms, time_ms, sink);
    } else if (pb_abs(stage->flutter) < TURNING) {
        return;
    } else if (kind != stage->open) {
        open_episode(stage, kind, stage->turning_ms, time_ms, sink);
    }
    stage->turning_ms = time_ms;
}

void pb_ventricular_step(pb_ventricular *stage, const pb_trace *trace, const pb_classifier *classifier,
                         const int16_t *qrs_sizes, int64_t last_beat_ms, pb_sink *sink)
{
    int64_t time_ms = pb_trace_now(trace) - JUDGED_LAG_MS;
    if (time_ms < 0) return;
    int32_t beatless_ms = time_ms - last_beat_ms < INT16_MAX ? (int32_t)(time_ms - last_beat_ms) : INT16_MAX;
    int16_t features[INPUTS], logits[OUTPUTS] = {MAX_ODDS, 0, 0, 0};
    /* The wearer's usual beats, and lone ectopic ones, need no network. */
    bool suspect = stage->evidence || stage->unfamiliar + stage->fast > 1 || beatless_ms > OVERDUE_MS;
    if (suspect && describe(stage, trace, classifier, qrs_sizes, beatless_ms, features)) {
        pb_show(sink, VENTRICULAR_TAG, time_ms, features, INPUTS);
        pb_net_run(&stage->net, features, logits);
    }
    int32_t ventricular = pb_max(logits[TACHYCARDIA], logits[FLUTTER]);
    int32_t odds = ventricular - pb_max(logits[OTHER], logits[NOISE]);
    if (!stage->evidence) {
        stage->rising_ms = stage->turning_ms = time_ms - HALF_STEP_MS;
        stage->flutter = 0;
    }
    stage->evidence = (int16_t)add_odds(stage->evidence, odds, 0, MAX_EVIDENCE);
    stage->noise = (int16_t)add_odds(stage->noise, logits[NOISE] - pb_max(logits[OTHER], ventricular), 0, 2 * NOISY);
    stage->sustained = stage->evidence > (stage->sustained ? 0 : OPENING);
    if (odds > 0) follow_kind(stage, logits[FLUTTER] - logits[TACHYCARDIA], time_ms, sink);

    bool has_beats = stage->open == PB_VT && time_ms - stage->last_v_ms < EDGE_MS + LONGEST_RR_MS;
    if (stage->sustained && odds > 0 && !has_beats && time_ms + HALF_STEP_MS > stage->until_ms)
        stage->until_ms = time_ms + HALF_STEP_MS;
    if (stage->open && !stage->sustained && !(has_beats && stage->run)) {
        close_episode(stage, sink);
        stage->run = 0;
    }
}

void pb_ventricular_finish(pb_ventricular *stage, int64_t end_ms, pb_sink *sink)
{
    if (stage->until_ms > end_ms) stage->until_ms = end_ms;
    close_episode(stage, sink);
}

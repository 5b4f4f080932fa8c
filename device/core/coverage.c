#include "coverage.h"

#include "rules.h"

enum {
    READABLE = 0,
    STEP_MS = 1000,
    QRS_MS = 120,   /* either side of a beat's marker */
    T_END_MS = 640, /* after it */
    BLOCK_MS = PB_SILENCE_CELLS * PB_CELL_MS,
    DEAD_BLOCKS = 3, /* in a row: a noiseless test signal is flat between its waves too */
    LOUD_COST = 2,   /* a quiet block pays back 1 */
    MOST_LOUD = 8,   /* 2 s of noise within a pause do not end it */
    WAVE_CREDIT = 3, /* featureless blocks that one with a P wave makes up for */
    MOST_FEATURELESS = 120000 / BLOCK_MS,
    RECOVERY_MS = 10000,            /* an overloaded amplifier can be quiet for several seconds, and show no beats */
    QUIET_NOISE = -13 * PB_ONE / 4, /* log2 of the surroundings over the beats */
    DOUBT_RAMP = 3 * PB_ONE / 2,
    DOUBT_AFTER_NOISE = PB_ONE / 2, /* it takes a few good beats to work off */
    CLEAR_QUALITY = 45,
};

void pb_coverage_init(pb_coverage *coverage) { *coverage = (pb_coverage){.leads = (1 << PB_MAX_LEADS) - 1}; }

/* Whether a stretch overlaps a sustained ventricular rhythm, whose waves are not noise. */
static bool is_ventricular(const pb_scene *scene, int64_t from_ms, int64_t until_ms)
{
    const pb_ventricular *stage = scene->ventricular;
    return stage->from_ms < until_ms && (stage->sustained || stage->until_ms > from_ms + QRS_MS);
}

static bool is_silence(int verdict) { return verdict == PB_PAUSE || verdict == PB_POSSIBLE_PAUSE; }

static bool is_unreadable(int verdict) { return verdict == PB_UNREADABLE || verdict == PB_POSSIBLE_PAUSE; }

/* Changes the verdict from time_ms on. */
static void change_verdict(pb_coverage *coverage, pb_sink *sink, int64_t time_ms, int verdict)
{
    int before = coverage->verdict;
    if (verdict == before) return;
    if (is_silence(before)) pb_emit(sink, time_ms, PB_OFFSET, before, 0, 0, 0);
    if (is_unreadable(before) != is_unreadable(verdict))
        pb_emit(sink, time_ms, is_unreadable(before) ? PB_OFFSET : PB_ONSET, PB_UNREADABLE, 0, 0, 0);
    if (is_silence(verdict)) pb_emit(sink, time_ms, PB_ONSET, verdict, 0, 0, 0);
    coverage->verdict = (uint8_t)verdict;
}

/* Extends the judged time with one verdict. */
static void mark(pb_coverage *coverage, const pb_scene *scene, int64_t until_ms, int verdict)
{
    if (until_ms <= coverage->judged_ms) return;
    bool countable = !is_unreadable(verdict) && scene->ventricular->open != PB_FLUTTER;
    change_verdict(coverage, scene->sink, coverage->judged_ms, verdict);
    coverage->unbroken &= countable;
    while (coverage->judged_ms < until_ms) {
        coverage->judged_ms += pb_min((int32_t)(until_ms - coverage->judged_ms), STEP_MS);
        if (scene->rhythm) pb_rhythm_advance(scene->rhythm, coverage->judged_ms, countable, scene->sink);
    }
}

/* The first and the last wave sample in a stretch that is missing in every lead that shows the ECG. */
static bool find_gap(const pb_coverage *coverage, const pb_scene *scene, int64_t until_ms, int *first, int *last)
{
    const pb_trace *trace = scene->trace;
    /* What follows the signal's end is padding, and its edge is not a gap. */
    int64_t limit_ms = until_ms < scene->end_ms - 32 ? until_ms : scene->end_ms - 32;
    int from = pb_trace_index(trace, coverage->judged_ms), to = pb_trace_index(trace, limit_ms);
    /* The trace holds more or less than its history, depending on how the stream was split. */
    from = pb_max(from, (trace->cell - PB_HISTORY_CELLS) * PB_CELL);
    *first = *last = -1;
    for (int cell = from / PB_CELL; cell <= to / PB_CELL; cell++) {
        unsigned bits = 255;
        for (int l = 0; l < trace->leads; l++)
            if (coverage->leads >> l & 1) bits &= trace->lead[l].missing[cell];
        for (int index = cell * PB_CELL; bits; bits >>= 1, index++)
            if (bits & 1 && index >= from && index < to) *first = *first < 0 ? index : *first, *last = index;
    }
    return *first >= 0;
}

/* Marks a stretch, with its gaps as one unreadable span inside it. */
static void judge(pb_coverage *coverage, const pb_scene *scene, int64_t until_ms, int verdict)
{
    int first, last;
    if (!is_silence(verdict) && is_ventricular(scene, coverage->judged_ms, until_ms)) verdict = READABLE;
    if (!is_unreadable(verdict) && find_gap(coverage, scene, until_ms, &first, &last)) {
        mark(coverage, scene, scene->trace->origin_ms + 8 * first, verdict);
        mark(coverage, scene, scene->trace->origin_ms + 8 * (last + 1), PB_UNREADABLE);
    }
    mark(coverage, scene, until_ms, verdict);
}

/* Marks time with no beat that is no pause either. The last beat stays readable, unless it was in doubt. */
static void lose(pb_coverage *coverage, const pb_scene *scene, int64_t until_ms, int verdict)
{
    if (coverage->unbroken && !coverage->noisy) judge(coverage, scene, coverage->last_beat_ms + QRS_MS, READABLE);
    judge(coverage, scene, until_ms, verdict);
}

/* Marks the quiet stretch under way, which has lasted long enough for a pause, up to until_ms. */
static void mark_silence(pb_coverage *coverage, const pb_scene *scene, int64_t until_ms)
{
    if (!is_silence(coverage->verdict) && coverage->quiet_since_ms > coverage->last_beat_ms)
        lose(coverage, scene, coverage->quiet_since_ms, PB_UNREADABLE);
    if (coverage->verdict == PB_PAUSE && coverage->featureless == MOST_FEATURELESS) {
        /* It has gone on too long to be believed. The pause is taken back, and all of it is in doubt. */
        pb_emit(scene->sink, coverage->judged_ms, PB_OFFSET, PB_PAUSE, 1, 0, 0);
        coverage->verdict = READABLE;
        change_verdict(coverage, scene->sink, coverage->quiet_since_ms, PB_POSSIBLE_PAUSE);
    }
    bool recovering =
        coverage->overloaded && !is_silence(coverage->verdict) && until_ms - coverage->quiet_since_ms < RECOVERY_MS;
    if (recovering || coverage->dead == DEAD_BLOCKS || coverage->verdict == PB_POSSIBLE_PAUSE)
        lose(coverage, scene, until_ms, PB_POSSIBLE_PAUSE);
    else
        judge(coverage, scene, until_ms, PB_PAUSE);
    coverage->doubt = coverage->noisy = 0;
}

static void restart_silence(pb_coverage *coverage, int64_t from_ms)
{
    coverage->quiet_since_ms = from_ms;
    coverage->featureless = coverage->loud = coverage->dead = 0;
}

/* Looks at the next block since the last beat. */
static void hear_block(pb_coverage *coverage, const pb_scene *scene)
{
    int64_t from_ms = coverage->heard_ms, until_ms = coverage->heard_ms += BLOCK_MS;
    pb_silence heard =
        pb_silence_of(&coverage->baseline, scene->trace, pb_trace_index(scene->trace, from_ms) / PB_CELL);
    /* Fine fibrillation is quiet too. */
    if (scene->ventricular->from_ms < until_ms && scene->ventricular->until_ms > from_ms) heard = PB_MISSING;
    coverage->overloaded |= heard == PB_OVERLOADED;
    if (heard != PB_MISSING && heard <= PB_LOUD && is_silence(coverage->verdict) && coverage->loud < MOST_LOUD) {
        coverage->loud += LOUD_COST;
    } else if (heard <= PB_LOUD) {
        restart_silence(coverage, until_ms);
        if (until_ms - coverage->last_beat_ms < PB_PAUSE_MS) return;
        lose(coverage, scene, until_ms, PB_UNREADABLE);
        if (heard != PB_MISSING) coverage->doubt = DOUBT_AFTER_NOISE;
    } else {
        int32_t featureless = coverage->featureless + (heard == PB_QUIET_WITH_WAVE ? -WAVE_CREDIT : 1);
        coverage->featureless = (int16_t)pb_clamp(featureless, 0, MOST_FEATURELESS);
        coverage->loud -= coverage->loud > 0;
        if (coverage->dead < DEAD_BLOCKS) coverage->dead = heard == PB_DEAD ? coverage->dead + 1 : 0;
        bool waiting = coverage->overloaded && coverage->dead < DEAD_BLOCKS && !is_silence(coverage->verdict);
        if (until_ms - coverage->quiet_since_ms >= (waiting ? RECOVERY_MS : PB_PAUSE_MS))
            mark_silence(coverage, scene, until_ms);
    }
}

void pb_coverage_wait(pb_coverage *coverage, const pb_scene *scene, int64_t now_ms)
{
    while (coverage->heard_ms + BLOCK_MS <= now_ms - QRS_MS) hear_block(coverage, scene);
}

int pb_coverage_quality(pb_coverage *coverage, const pb_detection *beat)
{
    /* In a quiet signal the networks' doubt is of a shape that is new to them, and not of noise. */
    int32_t doubt = beat->doubt * pb_clamp(beat->noise - QUIET_NOISE, 0, DOUBT_RAMP) / DOUBT_RAMP;
    doubt += pb_clamp(beat->noise + 3 * PB_ONE / 2, 0, 2 * PB_ONE) / 8;
    coverage->doubt += (int16_t)((pb_min(doubt, PB_ONE) - coverage->doubt) >> 2);
    int quality = pb_clamp(100 - coverage->doubt - pb_clamp(beat->noise + 3 * PB_ONE, 0, 2 * PB_ONE) / 24, 0, 100);
    coverage->noisy = quality < (coverage->noisy ? CLEAR_QUALITY : PB_LEGIBLE_QUALITY);
    return quality;
}

bool pb_coverage_looks_whole(const pb_coverage *coverage, const pb_scene *scene, int64_t time_ms)
{
    int first, last;
    return (!coverage->noisy || scene->ventricular->sustained) && !find_gap(coverage, scene, time_ms, &first, &last);
}

/* Judges up to a beat or the end. Unreadable time stops `margin_ms` short of it, unless it is in doubt too. */
static void close_interval(pb_coverage *coverage, const pb_scene *scene, int64_t time_ms, int margin_ms)
{
    int64_t since_ms = time_ms - coverage->last_beat_ms;
    bool overlong = since_ms > 1500 && 2 * since_ms > 3 * (int32_t)pb_exp2(scene->detector->usual_interval);
    if (overlong || since_ms >= PB_PAUSE_MS) pb_coverage_wait(coverage, scene, time_ms);
    if (time_ms - coverage->quiet_since_ms >= PB_PAUSE_MS)
        mark_silence(coverage, scene, time_ms);
    else if (since_ms >= PB_PAUSE_MS || !coverage->unbroken || (overlong && coverage->dead > 1))
        lose(coverage, scene, time_ms - margin_ms, PB_UNREADABLE);
    judge(coverage, scene, time_ms, coverage->noisy ? PB_UNREADABLE : READABLE);
    if (is_silence(coverage->verdict)) change_verdict(coverage, scene->sink, time_ms, READABLE);
}

int32_t pb_coverage_beat(pb_coverage *coverage, const pb_scene *scene, const pb_detection *beat)
{
    if (!coverage->last_beat_ms && beat->time_ms < PB_PAUSE_MS)
        judge(coverage, scene, beat->time_ms, coverage->noisy ? PB_UNREADABLE : READABLE);
    close_interval(coverage, scene, beat->time_ms, QRS_MS);
    int64_t since_ms = coverage->unbroken ? beat->time_ms - coverage->last_beat_ms : 0;
    if (!scene->ventricular->sustained) pb_baseline_learn(&coverage->baseline, scene->trace, scene->detector, beat);
    coverage->last_beat_ms = beat->time_ms;
    coverage->heard_ms = beat->time_ms + T_END_MS;
    restart_silence(coverage, beat->time_ms);
    coverage->leads = beat->shown_by;
    coverage->unbroken = true;
    coverage->overloaded = false;
    return since_ms < INT32_MAX ? (int32_t)since_ms : 0;
}

void pb_coverage_finish(pb_coverage *coverage, const pb_scene *scene)
{
    close_interval(coverage, scene, scene->end_ms, 0);
    change_verdict(coverage, scene->sink, scene->end_ms, READABLE);
}

#include "rhythm.h"

#include "chain.h"

enum {
    WINDOW = 17, /* intervals that the window network sees; it judges the middle ones */
    WINDOW_INPUTS = 64,
    ATRIAL_LAG = 6,     /* beats by which the atrial averages trail the heart */
    FEWEST = 4,         /* intervals for a verdict, which must also add up to ... */
    SHORTEST_MS = 5000, /* ... this, as those of a 9 s recording do */
    KEPT = 32,          /* intervals that pass to the next epoch */
    AMPLE_MS = 20000,   /* an epoch with less borrows from those */
    EDGE_MS = 3000,     /* an episode this near to an end of the recording reaches it */
    MAX_LOGIT = 12 * PB_ONE,
    HISTORY_EPOCHS = 32,
    FAIR_QUALITY = 72, /* each 8 points below it cost 1 in log odds */
    /* The networks' probabilities hold for their training data, where AF is rarer among signals than among beat
     * times. A verdict of AF takes 0.25 from a signal and 0.5 from beat times. */
    SIGNAL_THRESHOLD = -281,
    RR_THRESHOLD = 0
};

/* An epoch's features. The first RR_INPUTS need no signal. */
enum {
    AT_MEAN_IRREGULAR,
    AT_VENTRICULAR,
    AT_LEAST_IRREGULAR,
    AT_MOST_IRREGULAR,
    AT_IRREGULAR_VOTE,
    AT_FEWNESS,
    AT_HAS_SIGNAL,
    AT_RR = 10,
    RR_INPUTS = AT_RR + PB_RR_FEATURES,
    AT_RR_LOGIT = RR_INPUTS + PB_AMPLITUDE_FEATURES,
    AT_MARKS,
    SIGNAL_INPUTS = 48
};

static bool open_net(pb_net *net, pb_bytes tables, uint32_t tag, int inputs)
{
    return pb_net_open(net, pb_tables_find(tables, tag), inputs) == 4;
}

pb_status pb_rhythm_init(pb_rhythm *rhythm, pb_bytes tables, int mode, bool has_signal)
{
    memset(rhythm, 0, sizeof *rhythm);
    rhythm->mode = (uint8_t)mode, rhythm->has_signal = has_signal;
    pb_bytes bayes = pb_tables_find(tables, has_signal ? PB_TAG('A', 'F', 'B', 'S') : PB_TAG('A', 'F', 'B', 'R'));
    bool usable = pb_bayes_open(&rhythm->bayes, bayes, PB_RR_FEATURES + has_signal * PB_AMPLITUDE_FEATURES) &&
                  open_net(&rhythm->window_net, tables, PB_TAG('A', 'F', 'R', 'R'), WINDOW_INPUTS) &&
                  open_net(&rhythm->atrial_net, tables, PB_TAG('A', 'F', 'P', 'W'), PB_ATRIAL_INPUTS) &&
                  open_net(&rhythm->rr_net, tables, PB_TAG('A', 'F', 'E', 'R'), RR_INPUTS) &&
                  open_net(&rhythm->signal_net, tables, PB_TAG('A', 'F', 'E', 'S'), SIGNAL_INPUTS);
    return usable || mode == PB_BEATS_ONLY ? PB_OK : PB_BAD_MODEL;
}

static int8_t as_mark(int32_t value) { return (int8_t)pb_clamp(value, -127, 127); }

static int32_t logit_of(const pb_net *net, const int16_t *inputs)
{
    int16_t outputs[4];
    pb_net_run(net, inputs, outputs);
    return outputs[0];
}

static int64_t end_of(const pb_rhythm *rhythm, const pb_interval *interval)
{
    return rhythm->epoch_start_ms + (int32_t)(interval->end_ms - (uint32_t)rhythm->epoch_start_ms);
}

/* Marks the middle of the latest window, and until later windows do better, all that follows it. */
static void run_window(pb_rhythm *rhythm, pb_sink *sink)
{
    int16_t inputs[WINDOW_INPUTS] = {0};
    int n = pb_min(rhythm->count, WINDOW);
    pb_interval *window = rhythm->intervals + rhythm->count - n;
    pb_af_rr_features(window, n, inputs);
    int16_t *sequence = inputs + PB_RR_FEATURES;
    for (int i = 0; i < WINDOW; i++) {
        const pb_interval *interval = window + i % n;
        *sequence++ = pb_af_compand(interval->log_rr - window[(i + 1) % n].log_rr, 3);
        *sequence++ = (int16_t)(interval->mark[PB_MARK_VENTRICULAR] * 2);
    }
    *sequence++ = rhythm->has_signal ? PB_ONE : 0;
    *sequence++ = (int16_t)((WINDOW - n) * 32);
    pb_show(sink, PB_TAG('A', 'F', 'R', 'R'), end_of(rhythm, window + n / 2), inputs, WINDOW_INPUTS);
    int8_t mark = as_mark(logit_of(&rhythm->window_net, inputs) / 32);
    for (int i = rhythm->count > WINDOW + 1 ? WINDOW / 2 : 0; i < n; i++) window[i].mark[PB_MARK_IRREGULAR] = mark;
    rhythm->unwindowed = 0;
}

static void drop_oldest(pb_rhythm *rhythm, int n)
{
    rhythm->count -= n;
    rhythm->judged = pb_max(rhythm->judged - n, 0);
    memmove(rhythm->intervals, rhythm->intervals + n, (size_t)rhythm->count * sizeof(pb_interval));
}

/* Episodes take the intervals up to `stop`: each has its epoch's evidence, moved by how it differs from the rest. */
static void follow_episodes(pb_rhythm *rhythm, int stop, int32_t mean_irregular, pb_sink *sink)
{
    for (; rhythm->judged < stop; rhythm->judged++) {
        const pb_interval *interval = rhythm->intervals + rhythm->judged;
        int64_t end_ms = end_of(rhythm, interval), start_ms = end_ms - interval->rr_ms;
        if (rhythm->episodes.until_ms == 0 && rhythm->readable_since_ms == 0 && start_ms < EDGE_MS) start_ms = 0;
        int32_t logit = rhythm->evidence + interval->mark[PB_MARK_IRREGULAR] * 32 - mean_irregular;
        pb_episodes_step(&rhythm->episodes, start_ms, end_ms, pb_clamp(logit, -MAX_LOGIT, MAX_LOGIT), sink);
    }
}

/* Lets training replay the beats: their fields, which leads they have, and those leads' waves. */
static void show_beat(const pb_beat *beat, pb_sink *sink)
{
    int16_t row[PB_SHOWN_FIELDS + PB_MAX_LEADS * PB_SHOWN_WAVE] = {
        pb_sat16(beat->rr_ms), beat->amplitude_uv,       beat->confidence, beat->likeness,
        beat->p_ventricular,   beat->p_supraventricular, beat->p_paced,    beat->quality};
    for (int lead = 0; lead < PB_MAX_LEADS; lead++) {
        if (!beat->wave[lead]) continue;
        row[PB_SHOWN_FIELDS - PB_MAX_LEADS + lead] = 1;
        memcpy(row + PB_SHOWN_FIELDS + lead * PB_SHOWN_WAVE, beat->wave[lead] - PB_SHOWN_WAVE / 2, 2 * PB_SHOWN_WAVE);
    }
    pb_show(sink, PB_TAG('A', 'F', 'I', 'N'), beat->time_ms, row, sizeof row / sizeof *row);
}

static void mark_atria(pb_rhythm *rhythm, const pb_beat *beat, pb_interval *interval, pb_sink *sink)
{
    int32_t sums[PB_MARKS - PB_MARK_ATRIAL] = {0}, leads = 0;
    for (int lead = 0; lead < PB_MAX_LEADS; lead++) {
        if (!beat->wave[lead] || beat->p_ventricular > 16384) continue;
        pb_af_atria(rhythm->atria + lead, &rhythm->atrial_net, beat, beat->wave[lead], sums, sink);
        leads++;
    }
    /* A ventricular beat hides the atria, so it repeats what the beat before showed. */
    for (int i = PB_MARK_ATRIAL; i < PB_MARKS && (leads || rhythm->count); i++)
        interval->mark[i] = leads ? as_mark(sums[i - PB_MARK_ATRIAL] / leads) : interval[-1].mark[i];
    for (int back = pb_min(rhythm->count, ATRIAL_LAG); back > 0; back--)
        interval[-back].mark[PB_MARK_ATRIAL] = interval->mark[PB_MARK_ATRIAL];
}

void pb_rhythm_beat(pb_rhythm *rhythm, const pb_beat *beat, pb_sink *sink)
{
    if (rhythm->mode == PB_BEATS_ONLY) return;
    if (pb_is_tapped(sink)) show_beat(beat, sink);
    int64_t start_ms = rhythm->last_beat_ms, rr_ms = beat->time_ms - start_ms;
    rhythm->last_beat_ms = beat->time_ms;
    if (beat->rr_ms <= 0 || rr_ms <= 0 || rr_ms > PB_LONGEST_RR_MS || start_ms < rhythm->readable_since_ms) return;
    if (rhythm->count == PB_AF_MAX_INTERVALS) {
        /* Judged intervals go first; above 240 a minute, others follow with the verdict before. */
        if (end_of(rhythm, rhythm->intervals + 7) <= rhythm->now_ms) follow_episodes(rhythm, 8, 0, sink);
        drop_oldest(rhythm, 8);
    }
    pb_interval *interval = rhythm->intervals + rhythm->count;
    *interval =
        (pb_interval){(uint32_t)beat->time_ms,
                      (int16_t)rr_ms,
                      (int16_t)pb_log2((uint32_t)rr_ms),
                      (int16_t)pb_log2((uint32_t)beat->amplitude_uv),
                      {rhythm->count ? interval[-1].mark[PB_MARK_IRREGULAR] : 0, (int8_t)(beat->p_ventricular >> 8),
                       (int8_t)(beat->p_supraventricular >> 8), (int8_t)(beat->p_paced >> 8), as_mark(beat->quality),
                       as_mark(127 - (beat->confidence >> 8)), as_mark(beat->likeness / 2)}};
    bool networks = rhythm->mode == PB_AF_DEFAULT;
    if (networks) mark_atria(rhythm, beat, interval, sink);
    rhythm->count++;
    if (networks && ++rhythm->unwindowed >= 2 && rhythm->count >= FEWEST) run_window(rhythm, sink);
}

static void pool_marks(const pb_interval *intervals, int n, int16_t *features)
{
    int32_t sums[PB_MARKS] = {0}, least = 127, greatest = -127, irregular = 0;
    for (const pb_interval *interval = intervals; interval < intervals + n; interval++) {
        for (int i = 0; i < PB_MARKS; i++) sums[i] += interval->mark[i];
        int32_t mark = interval->mark[PB_MARK_IRREGULAR];
        least = pb_min(least, mark), greatest = pb_max(greatest, mark), irregular += pb_clamp(mark, -8, 8);
    }
    for (int i = 0; i < PB_MARKS; i++) features[AT_MARKS + i] = (int16_t)(sums[i] * 8 / n);
    features[AT_MEAN_IRREGULAR] = features[AT_MARKS + PB_MARK_IRREGULAR];
    features[AT_VENTRICULAR] = features[AT_MARKS + PB_MARK_VENTRICULAR];
    features[AT_LEAST_IRREGULAR] = (int16_t)(least * 8);
    features[AT_MOST_IRREGULAR] = (int16_t)(greatest * 8);
    features[AT_IRREGULAR_VOTE] = (int16_t)(irregular * 32 / n);
    features[AT_FEWNESS] = (int16_t)(16 * PB_ONE / n);
}

static void judge_epoch(pb_rhythm *rhythm, int64_t end_ms, pb_sink *sink)
{
    int stop = rhythm->count, first, covered_ms = 0;
    while (stop > rhythm->judged && end_of(rhythm, rhythm->intervals + stop - 1) > end_ms) stop--;
    for (first = stop; first > rhythm->judged || (first > 0 && covered_ms < AMPLE_MS);)
        covered_ms += rhythm->intervals[--first].rr_ms;
    const pb_interval *intervals = rhythm->intervals + first;
    int n = stop - first;

    if (stop == rhythm->judged || n < FEWEST || covered_ms < SHORTEST_MS) {
        pb_emit(sink, end_ms, PB_EPOCH, PB_NO_VERDICT, 0, 0, 0);
        rhythm->judged = stop;
        rhythm->episodes.lead /= 2;
    } else {
        int16_t features[SIGNAL_INPUTS] = {0};
        int32_t components[PB_MAX_COMPONENTS];
        pool_marks(intervals, n, features);
        features[AT_HAS_SIGNAL] = rhythm->has_signal ? PB_ONE : 0;
        pb_af_rr_features(intervals, n, features + AT_RR);
        pb_af_amplitude_features(intervals, n, features + RR_INPUTS);
        int32_t logit = pb_bayes_run(&rhythm->bayes, rhythm->mode == PB_AF_KDE, features + AT_RR, components);
        int32_t threshold = 0;
        if (rhythm->mode == PB_AF_DEFAULT) {
            threshold = rhythm->has_signal ? SIGNAL_THRESHOLD : RR_THRESHOLD;
            logit = logit_of(&rhythm->rr_net, features);
            features[AT_RR_LOGIT] = (int16_t)(logit / 4);
            if (rhythm->has_signal) logit = logit_of(&rhythm->signal_net, features);
        }
        pb_show(sink, PB_TAG('A', 'F', 'E', 'P'), end_ms, features, SIGNAL_INPUTS);
        pb_emit(sink, end_ms, PB_EPOCH, logit > threshold ? PB_VERDICT_AF : PB_VERDICT_NOT_AF, pb_sigmoid(logit),
                components[0], components[1]);
        /* A doubtful stretch is more likely to be what the wearer has had lately. */
        rhythm->evidence = logit - threshold + rhythm->history / 4;
        /* Noise adds and hides beats, so a poor signal must show AF more plainly. */
        if (rhythm->has_signal)
            rhythm->evidence -= 4 * pb_max(8 * FAIR_QUALITY - features[AT_MARKS + PB_MARK_QUALITY], 0);
        rhythm->history += (pb_clamp(logit, -4 * PB_ONE, 4 * PB_ONE) - rhythm->history) / HISTORY_EPOCHS;
        follow_episodes(rhythm, stop, features[AT_MEAN_IRREGULAR] * 4, sink);
    }
    /* Nothing older than this epoch is kept, so that what came before a long gap cannot judge what follows it. */
    int old = pb_max(stop - KEPT, 0);
    while (old < stop && end_of(rhythm, rhythm->intervals + old) <= rhythm->epoch_start_ms) old++;
    drop_oldest(rhythm, old);
    rhythm->epoch_start_ms = end_ms;
    if (end_ms - rhythm->episodes.until_ms > PB_LONGEST_RR_MS) pb_episodes_break(&rhythm->episodes, sink);
}

void pb_rhythm_advance(pb_rhythm *rhythm, int64_t now_ms, bool readable, pb_sink *sink)
{
    if (rhythm->mode == PB_BEATS_ONLY || now_ms <= rhythm->now_ms) return;
    if (!readable) {
        while (rhythm->count > rhythm->judged && end_of(rhythm, rhythm->intervals + rhythm->count - 1) > rhythm->now_ms)
            rhythm->count--;
        rhythm->readable_since_ms = now_ms;
    }
    rhythm->now_ms = now_ms;
    while (now_ms - rhythm->epoch_start_ms >= PB_EPOCH_MS)
        judge_epoch(rhythm, rhythm->epoch_start_ms + PB_EPOCH_MS, sink);
}

void pb_rhythm_finish(pb_rhythm *rhythm, int64_t end_ms, pb_sink *sink)
{
    if (rhythm->mode == PB_BEATS_ONLY) return;
    pb_episodes *episodes = &rhythm->episodes;
    pb_rhythm_advance(rhythm, end_ms, rhythm->readable_since_ms < rhythm->now_ms || rhythm->now_ms == 0, sink);
    if (end_ms > rhythm->epoch_start_ms) judge_epoch(rhythm, end_ms, sink);
    if (rhythm->readable_since_ms < episodes->until_ms && end_ms - episodes->until_ms < EDGE_MS)
        pb_episodes_step(episodes, episodes->until_ms, end_ms, 0, sink);
    pb_episodes_break(episodes, sink);
}

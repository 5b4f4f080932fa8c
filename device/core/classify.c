#include "classify.h"

#include "rules.h"
#include "sequence.h"

#define ECTOPY_TAG PB_TAG('E', 'C', 'T', 'O')
#define FORM_TAG PB_TAG('F', 'O', 'R', 'M')

enum { TIMING_INPUTS = 20, ECTOPY_INPUTS = TIMING_INPUTS + PB_COMPARISON_INPUTS, LEARN_QUALITY = 50 };
enum { CONDUCTED, SUPRAVENTRICULAR, VENTRICULAR, ORIGINS };
enum { NORMAL, LEFT_BLOCK, RIGHT_BLOCK, PACED };

bool pb_classifier_init(pb_classifier *classifier, pb_bytes tables)
{
    memset(classifier, 0, sizeof *classifier);
    return pb_net_open(&classifier->ectopy, pb_tables_find(tables, ECTOPY_TAG), ECTOPY_INPUTS) == 4 &&
           pb_net_open(&classifier->form, pb_tables_find(tables, FORM_TAG), PB_FORM_INPUTS) == PB_FORMS;
}

static int32_t median_interval(const pb_classifier *c)
{
    int16_t sorted[PB_RECENT_INTERVALS] = {0};
    for (int i = 0; i < PB_RECENT_INTERVALS; i++) {
        int rank = 0;
        for (int j = 0; j < PB_RECENT_INTERVALS; j++) rank += c->recent[j] * 8 + j < c->recent[i] * 8 + i;
        sorted[rank] = c->recent[i];
    }
    return (sorted[PB_RECENT_INTERVALS / 2 - 1] + sorted[PB_RECENT_INTERVALS / 2]) / 2;
}

static void remember_interval(pb_classifier *c, int32_t rr_ms)
{
    int32_t interval = pb_log_interval(rr_ms), step = pb_abs(interval - c->recent[0]);
    c->intervals_seen = (int16_t)pb_min(c->intervals_seen + 1, 32);
    c->mean_ms += (pb_min(rr_ms, 2500) * 16 - c->mean_ms) / c->intervals_seen;
    c->unevenness += (int16_t)((4 * pb_min(step, PB_ONE / 2) - c->unevenness) / c->intervals_seen);
    c->even_share += (int16_t)(((step < 18 ? 2 * PB_ONE : 0) - c->even_share) / c->intervals_seen); /* within 5% */
    memmove(c->recent + 1, c->recent, sizeof c->recent - sizeof *c->recent);
    c->recent[0] = (int16_t)interval;
}

/* Also fills in *timing. An unknown interval counts as the usual. */
static void describe_timing(pb_classifier *c, int32_t rr_ms, int32_t next_rr_ms, pb_timing *timing, int16_t *f)
{
    if (!c->intervals_seen) {
        int32_t first_ms = rr_ms ? rr_ms : next_rr_ms ? next_rr_ms : 800;
        c->mean_ms = pb_min(first_ms, 2500) * 16;
        for (int i = 0; i < PB_RECENT_INTERVALS; i++) c->recent[i] = (int16_t)pb_log_interval(first_ms);
    }
    int32_t mean = pb_log_interval(c->mean_ms / 16), median = median_interval(c), longest = 0, scatter = 0;
    int32_t before = rr_ms ? pb_log_interval(rr_ms) : median, after = next_rr_ms ? pb_log_interval(next_rr_ms) : median;
    for (int i = 0; i < PB_RECENT_INTERVALS; i++) {
        longest = pb_max(longest, c->recent[i]);
        scatter += pb_min(pb_abs(c->recent[i] - median), PB_ONE / 4);
    }
    *timing = (pb_timing){before - mean, after - mean, rr_ms ? before - pb_log_interval(500) : 0};
    *f++ = pb_feature(3 * (before - mean));
    *f++ = pb_feature(3 * (before - median));
    *f++ = pb_feature(3 * (before - c->recent[0]));
    *f++ = pb_feature(3 * (before - c->recent[1]));
    *f++ = pb_feature(2 * (before - longest));
    *f++ = pb_feature((before - median) * 128 / (scatter + 64));
    *f++ = pb_feature(3 * (after - mean));
    *f++ = pb_feature(3 * (after - median));
    *f++ = pb_feature(3 * (after - before));
    *f++ = pb_feature(4 * (pb_log_interval((int32_t)(pb_exp2(before) + pb_exp2(after)) / 2) - median));
    *f++ = pb_feature(3 * (c->recent[0] - median));
    *f++ = pb_feature(3 * (median - mean));
    *f++ = pb_feature(before - pb_log_interval(800));
    *f++ = pb_feature(mean - pb_log_interval(800));
    *f++ = (int16_t)scatter;
    *f++ = c->unevenness;
    *f++ = c->even_share;
    *f++ = (int16_t)(pb_min(c->intervals_seen, 8) * 32);
    *f++ = (int16_t)(rr_ms ? 0 : PB_ONE);
    *f = (int16_t)(next_rr_ms ? 0 : PB_ONE);
    if (rr_ms) remember_interval(c, rr_ms);
}

/* Turns weighted sums of logits into probabilities, Q15, and returns the likeliest. */
static int softmax(int32_t *values, int n, int32_t weight)
{
    int best = 0;
    int32_t total = 0;
    for (int i = 1; i < n; i++) best = values[i] > values[best] ? i : best;
    int32_t highest = values[best];
    for (int i = 0; i < n; i++)
        total += values[i] = (int32_t)pb_exp2(15 * PB_ONE + (values[i] - highest) / weight * 369 / 256);
    for (int i = 0; i < n; i++) values[i] = values[i] * 32767 / total;
    return best;
}

int32_t pb_classify(pb_classifier *c, const pb_trace *trace, pb_beat *beat, int32_t next_rr_ms, bool learn,
                    pb_sink *sink)
{
    int16_t features[ECTOPY_INPUTS], logits[4];
    pb_timing timing;
    int32_t origins[ORIGINS] = {0}, forms[PB_FORMS] = {0}, weights = 0, likeness = 0;
    describe_timing(c, beat->rr_ms, next_rr_ms, &timing, features);
    for (int l = 0; l < trace->leads; l++) {
        if (!beat->wave[l]) {
            pb_morphology_follow(&c->morphology[l], NULL, 0);
            continue;
        }
        pb_view view;
        pb_morphology_see(&c->morphology[l], &trace->lead[l], pb_trace_index(trace, beat->time_ms), beat->time_ms & 7,
                          &timing, learn && beat->quality >= LEARN_QUALITY, &view, features + TIMING_INPUTS);
        int32_t weight =
            pb_clamp(view.contrast - PB_ONE, PB_ONE / 4, 3 * PB_ONE) / 16; /* the cleaner lead counts more */
        weights += weight;
        likeness += weight * view.likeness;

        pb_show(sink, ECTOPY_TAG, beat->time_ms, features, ECTOPY_INPUTS);
        pb_net_run(&c->ectopy, features, logits);
        for (int i = 0; i < ORIGINS; i++) origins[i] += weight * logits[i];
        pb_morphology_follow(&c->morphology[l], features + TIMING_INPUTS,
                             logits[VENTRICULAR] - pb_max(logits[CONDUCTED], logits[SUPRAVENTRICULAR]));

        pb_show(sink, FORM_TAG, beat->time_ms, view.form, PB_FORM_INPUTS);
        pb_net_run(&c->form, view.form, logits);
        int16_t *mean = c->form_logits[l][view.slot];
        for (int i = 0; i < PB_FORMS; i++) {
            /* A new template starts as normal, and must earn another label over several beats. */
            if (view.new_slot) mean[i] = (int16_t)(i == NORMAL ? 0 : -2 * PB_ONE);
            mean[i] += (int16_t)((pb_clamp(logits[i] - logits[NORMAL], -6 * PB_ONE, 6 * PB_ONE) - mean[i]) >> 3);
            forms[i] += weight * mean[i];
        }
    }
    if (pb_rule_first_not_early(beat))
        origins[SUPRAVENTRICULAR] = pb_min(origins[SUPRAVENTRICULAR], origins[CONDUCTED] - 4 * PB_ONE * weights);
    int origin = softmax(origins, ORIGINS, weights), form = softmax(forms, PB_FORMS, weights);
    beat->likeness = (int16_t)(likeness / weights);
    beat->p_supraventricular = (int16_t)origins[SUPRAVENTRICULAR];
    beat->p_ventricular = (int16_t)origins[VENTRICULAR];
    beat->p_paced = (int16_t)forms[PACED];
    beat->label = (uint8_t)(origin == CONDUCTED ? "NLRQ"[form] : origin == VENTRICULAR ? 'V' : 'S');
    return origin == CONDUCTED ? origins[origin] * forms[form] >> 15 : origins[origin];
}

#include "morphology.h"

#include "net.h"

enum {
    QRS_FROM = -14,   /* samples from the R peak: the shape covers -112 to +136 ms */
    P_FROM = -38,     /* every second sample, to -64 ms */
    T_FROM = 12,      /* every third, to +456 ms */
    SAME_SHAPE = 230, /* likeness of 0.9 */
    TREND_BEATS = 3,
    REPEATED = 330, /* closeness for a likeness of 0.84 */
    UNLIKE = 384,   /* and of 0.88 */
};

/* The places in a comparison. Shapes are compared by pb_closeness, and with the usual beat unless said otherwise. */
enum {
    CLOSENESS,
    CLOSENESS_OVER_USUAL,
    SHIFTED_CLOSENESS,
    SLOPE_CLOSENESS,
    UPSTROKE_CLOSENESS,
    TEMPLATE_CLOSENESS,
    CLOSENESS_TO_LAST,
    CLOSENESS_TO_TEMPLATE,
    LARGER,
    SIZE_DISTANCE,
    WIDTH,
    SPREAD,
    WIDER,
    TEMPLATE_WIDER,
    TEMPLATE_SHARE,
    USUAL_SHARE,
    IS_USUAL,
    TEMPLATE_EARLINESS,
    TEMPLATE_PAUSE,
    P_CHANGE,
    P_CHANGE_OVER_USUAL,
    P_STEADINESS,
    P_LARGER,
    P_SIZE,
    T_CHANGE,
    T_SIZE,
    CONTRAST,
    QRS_STEADINESS
};

/* The places in a trend. From FOLLOWED on, it holds running means of some of a comparison. */
enum {
    SHOWN,
    VENTRICULAR_ODDS,
    USUAL_SLOWEST_CYCLE,
    USUAL_CYCLE,
    USUAL_WIDTH,
    FOLLOWED,
    MEAN_CLOSENESS_TO_LAST = FOLLOWED
};

typedef struct {
    pb_shape shape;
    int16_t p_wave[PB_PART], t_wave[PB_PART];
    int32_t size, width, spread; /* log2, Q8 */
} measures;

/* Samples `step` apart, less the straight line through their ends. */
static void take_part(const int16_t *wave, int step, int16_t *part)
{
    int32_t first = wave[0] + wave[1], last = wave[(PB_PART - 1) * step] + wave[(PB_PART - 1) * step + 1];
    for (int i = 0; i < PB_PART; i++)
        part[i] = (int16_t)pb_clamp(
            (wave[i * step] + wave[i * step + 1] - first - (last - first) * i / (PB_PART - 1)) / 2, -8191, 8191);
}

static int32_t log_length(const int16_t *part, const int16_t *less)
{
    uint32_t energy = 64; /* 2 uV a sample, below which all is noise */
    for (int i = 0; i < PB_PART; i++) {
        int32_t value = part[i] - (less ? less[i] : 0);
        energy += (uint32_t)(value * value);
    }
    return pb_log2(energy) / 2;
}

static int32_t measure(const int16_t *wave, int offset_ms, measures *beat)
{
    const int16_t *qrs = wave + QRS_FROM;
    int32_t values[PB_SHAPE], baseline = (qrs[0] + qrs[1] + qrs[2] + qrs[3]) * 2, largest = 1, sum = 0;
    for (int i = 0; i < PB_SHAPE; i++) {
        values[i] = qrs[i] * (8 - offset_ms) + qrs[i + 1] * offset_ms - baseline;
        sum += values[i];
    }
    int32_t direction = values[-QRS_FROM] * PB_SHAPE < sum ? -1 : 1;
    for (int i = 0; i < PB_SHAPE; i++) {
        values[i] -= sum / PB_SHAPE;
        largest = pb_max(largest, pb_abs(values[i]));
    }
    int shift = pb_max(pb_top_bit((uint32_t)largest) - 10, 0);
    int16_t scaled[PB_SHAPE];
    for (int i = 0; i < PB_SHAPE; i++) scaled[i] = (int16_t)(values[i] >> shift);
    beat->size = pb_log2((uint32_t)pb_shape_from(&beat->shape, scaled)) + (shift - 3) * PB_ONE;

    /* Two views of QRS width: the inverse of its mean frequency, and how long it stays steep. */
    uint32_t slope_energy = 1, steepest = 1, travel = 1;
    for (int i = 1; i < PB_SHAPE; i++) {
        uint32_t slope = (uint32_t)pb_abs(beat->shape.at[i] - beat->shape.at[i - 1]);
        slope_energy += slope * slope;
        travel += slope;
        steepest = slope > steepest ? slope : steepest;
    }
    beat->width = 6 * PB_ONE - pb_log2(slope_energy) / 2;
    beat->spread = pb_log2(travel) - pb_log2(steepest) - 5 * PB_ONE / 2;
    take_part(wave + P_FROM, 2, beat->p_wave);
    take_part(wave + T_FROM, 3, beat->t_wave);
    return direction;
}

/* Conducted beats are common, narrow and not early. */
static void choose_usual(pb_morphology *m)
{
    int32_t best = INT32_MIN;
    int chosen = 0;
    for (int slot = 0; slot < PB_SLOTS; slot++) {
        int32_t merit = pb_log2((uint32_t)m->bank.share[slot]) + 4 * pb_min(m->before[slot] - m->after[slot], 0) -
                        2 * m->width[slot] + (slot == m->usual ? PB_ONE / 4 : 0);
        if (m->bank.share[slot] && merit > best) best = merit, chosen = slot;
    }
    m->usual = (uint8_t)chosen;
}

static void follow(int16_t *mean, int32_t value, int shift)
{
    *mean += (int16_t)((value - *mean + ((1 << shift) >> 1)) >> shift);
}

/* The likeness of two shapes' slopes over samples [from, to), Q8. */
static int32_t slope_likeness(const pb_shape *a, const pb_shape *b, int from, int to)
{
    int32_t aa = 16, ab = 0, bb = 16;
    for (int i = from + 1; i < to; i++) {
        int32_t da = a->at[i] - a->at[i - 1], db = b->at[i] - b->at[i - 1];
        aa += da * da, ab += da * db, bb += db * db;
    }
    return 2 * ab * PB_ONE / (aa + bb);
}

/* The best likeness with one shape moved up to 32 ms: it forgives a marker that hopped from R to S. */
static int32_t shifted_likeness(const pb_shape *a, const pb_shape *b)
{
    int8_t padded[PB_SHAPE + 8];
    memset(padded, b->at[0], 4);
    memcpy(padded + 4, b->at, PB_SHAPE);
    memset(padded + 4 + PB_SHAPE, b->at[PB_SHAPE - 1], 4);
    int32_t best = 0;
    for (int shift = 0; shift <= 8; shift++) best = pb_max(best, pb_likeness(a, (const pb_shape *)(padded + shift)));
    return best;
}

static void describe_form(const int16_t *wave, const measures *beat, int32_t direction, int16_t *f)
{
    for (int i = 0; i < PB_SHAPE; i++) *f++ = (int16_t)(beat->shape.at[i] * 8 * direction);
    int32_t length = (int32_t)pb_exp2(pb_max(beat->size, 0)) * direction;
    for (int i = 0; i < PB_FORM_INPUTS - PB_SHAPE - 2; i++) {
        const int16_t *at = wave + (i < 6 ? -32 + 3 * i : 3 * i);
        *f++ = pb_feature((at[0] + at[1] + at[2] - 3 * wave[QRS_FROM + 2]) * 340 / length);
    }
    *f++ = pb_feature(2 * beat->width);
    *f = pb_feature(2 * beat->spread);
}

void pb_morphology_see(pb_morphology *m, const pb_lead *lead, int index, int offset_ms, const pb_timing *timing,
                       bool learn, pb_view *view, int16_t *f)
{
    measures beat;
    int32_t likeness[PB_SLOTS], surround = 0;
    describe_form(lead->wave + index, &beat, measure(lead->wave + index, offset_ms, &beat), view->form);
    const int16_t *peak = lead->peak + index / PB_CELL;
    for (int i = 2; i < 7; i++) surround += peak[-i] + peak[i + 1];
    view->contrast = (int16_t)(pb_max(peak[0], pb_max(peak[-1], peak[1])) - surround / 10);

    int slot = pb_bank_match(&m->bank, &beat.shape, likeness);
    bool first = !m->bank.share[m->usual];
    view->new_slot = first || (learn && likeness[slot] < SAME_SHAPE);
    if (view->new_slot) slot = pb_bank_adopt(&m->bank, &beat.shape, beat.size);
    if (learn || first) {
        int shift = view->new_slot ? 0 : m->bank.share[slot] < 1024 ? 2 : 4;
        if (!view->new_slot) pb_bank_blend(&m->bank, slot, &beat.shape, beat.size, shift);
        pb_bank_count(&m->bank, slot);
        follow(&m->before[slot], timing->before, shift);
        follow(&m->after[slot], timing->after, shift);
        /* One long interval, as before an escape beat, does not show a shape to be the resting one. */
        if (view->new_slot) m->cycle[slot] = m->slowest_cycle[slot] = 0;
        follow(&m->cycle[slot], pb_clamp(timing->cycle, -PB_ONE, PB_ONE / 2), 2);
        m->slowest_cycle[slot] = (int16_t)pb_max(m->slowest_cycle[slot], m->cycle[slot]);
        follow(&m->width[slot], beat.width, shift);
        choose_usual(m);
    }
    view->slot = (uint8_t)slot;

    int usual = m->usual;
    const pb_shape *usual_shape = &m->bank.shape[usual];
    view->likeness = (int16_t)pb_likeness(usual_shape, &beat.shape);
    int32_t p_length = log_length(m->p_wave, NULL), p_change = log_length(beat.p_wave, m->p_wave) - p_length;
    int32_t t_change = log_length(beat.t_wave, m->t_wave), closeness = pb_closeness(view->likeness);
    f[CLOSENESS] = (int16_t)closeness;
    f[CLOSENESS_OVER_USUAL] = (int16_t)(closeness - m->qrs_steadiness);
    f[SHIFTED_CLOSENESS] = (int16_t)pb_closeness(shifted_likeness(&beat.shape, usual_shape));
    f[SLOPE_CLOSENESS] = (int16_t)pb_closeness(slope_likeness(&beat.shape, usual_shape, 0, PB_SHAPE));
    f[UPSTROKE_CLOSENESS] = (int16_t)pb_closeness(slope_likeness(&beat.shape, usual_shape, 3, -QRS_FROM));
    f[TEMPLATE_CLOSENESS] = (int16_t)pb_closeness(pb_likeness(&m->bank.shape[slot], usual_shape));
    f[CLOSENESS_TO_LAST] = (int16_t)pb_closeness(pb_likeness(&m->last, &beat.shape));
    f[CLOSENESS_TO_TEMPLATE] = (int16_t)pb_closeness(likeness[slot]);
    f[LARGER] = pb_feature(beat.size - m->bank.size[usual]);
    f[SIZE_DISTANCE] = pb_feature(2 * pb_abs(beat.size - m->bank.size[usual]));
    f[WIDTH] = pb_feature(2 * beat.width);
    f[SPREAD] = pb_feature(2 * beat.spread);
    f[WIDER] = pb_feature(2 * (beat.width - m->width[usual]));
    f[TEMPLATE_WIDER] = pb_feature(2 * (m->width[slot] - m->width[usual]));
    f[TEMPLATE_SHARE] = (int16_t)(pb_log2((uint32_t)m->bank.share[slot] >> 6) / 4);
    f[USUAL_SHARE] = (int16_t)(pb_log2((uint32_t)m->bank.share[usual] >> 6) / 4);
    f[IS_USUAL] = (int16_t)(slot == usual ? PB_ONE : 0);
    f[TEMPLATE_EARLINESS] = pb_feature(2 * (m->before[slot] - m->before[usual]));
    f[TEMPLATE_PAUSE] = pb_feature(2 * (m->after[slot] - m->before[slot]));
    f[P_CHANGE] = pb_feature(p_change / 2);
    f[P_CHANGE_OVER_USUAL] = pb_feature((p_change - m->p_steadiness) / 2);
    f[P_STEADINESS] = m->p_steadiness / 2;
    f[P_LARGER] = pb_feature((log_length(beat.p_wave, NULL) - p_length) / 2);
    f[P_SIZE] = pb_feature((p_length - m->bank.size[usual]) / 2 + 2 * PB_ONE);
    f[T_CHANGE] = pb_feature((t_change - m->bank.size[usual]) / 2 + PB_ONE);
    f[T_SIZE] = pb_feature((log_length(beat.t_wave, NULL) - beat.size) / 2 + PB_ONE);
    f[CONTRAST] = pb_feature(view->contrast / 2);
    f[QRS_STEADINESS] = m->qrs_steadiness;

    m->last = beat.shape;
    if (slot != usual || !(learn || first)) return;
    int shift = first ? 0 : m->bank.share[usual] < 2048 ? 2 : 4;
    follow(&m->qrs_steadiness, closeness, shift);
    if (timing->before < -PB_ONE / 8 && !first) return; /* an early beat's P wave is not the sinus node's */
    follow(&m->p_steadiness, first ? 0 : pb_feature(p_change), shift);
    for (int i = 0; i < PB_PART; i++) {
        follow(&m->p_wave[i], beat.p_wave[i], shift);
        follow(&m->t_wave[i], beat.t_wave[i], shift);
    }
}

void pb_morphology_follow(pb_morphology *m, const int16_t *comparison, int32_t ventricular_odds)
{
    static const uint8_t followed[PB_TREND_INPUTS - FOLLOWED] = {
        CLOSENESS_TO_LAST, CLOSENESS, SHIFTED_CLOSENESS, SLOPE_CLOSENESS, LARGER, WIDTH, SPREAD, WIDER,
        USUAL_SHARE,       CONTRAST};
    int16_t *trend = m->trend;
    trend[SHOWN] += (int16_t)(((comparison ? PB_ONE : 0) - trend[SHOWN]) / TREND_BEATS);
    m->repeats_other_shape = false;
    if (!comparison) return;
    trend[VENTRICULAR_ODDS] += (int16_t)((pb_feature(ventricular_odds / 3) - trend[VENTRICULAR_ODDS]) / TREND_BEATS);
    trend[USUAL_SLOWEST_CYCLE] = (int16_t)(3 * m->slowest_cycle[m->usual]);
    trend[USUAL_CYCLE] = (int16_t)(3 * m->cycle[m->usual]);
    trend[USUAL_WIDTH] = pb_feature(2 * m->width[m->usual]);
    for (int i = FOLLOWED; i < PB_TREND_INPUTS; i++)
        trend[i] += (int16_t)((comparison[followed[i - FOLLOWED]] - trend[i]) / TREND_BEATS);
    m->repeats_other_shape =
        pb_is_known_at_rest(m) && trend[MEAN_CLOSENESS_TO_LAST] > REPEATED && comparison[SHIFTED_CLOSENESS] < UNLIKE;
}

#include "candidate.h"

#include "rules.h"

#define SHAPE_TAG PB_TAG('S', 'H', 'A', 'P')
#define MATCH_TAG PB_TAG('M', 'T', 'C', 'H')

enum {
    COARSE_INPUTS = 16,
    CONTEXT_CELLS = 32,
    SHAPE_INPUTS = PB_SHAPE + COARSE_INPUTS + CONTEXT_CELLS,
    RUNNING_INPUTS = 32,
    CALM_INPUTS = 16,
    MATCH_INPUTS = RUNNING_INPUTS + CALM_INPUTS,
    SMALLEST_SIZE = 1106,        /* a sharpness of 20 uV: an R wave of about 12 uV */
    GATE = 1000,                 /* peaks under 1/15 of the beats are not looked at */
    HOPELESS = -7 * PB_ONE,      /* a logit below which the later networks are skipped */
    NEAR_COPY_GAIN = 4 * PB_ONE, /* stands for the fit of a beat that skips the search */
    CREDIT = 7,                  /* beats that may pass as obvious before one is checked again */
};

bool pb_scorers_open(pb_scorers *scorers, pb_bytes tables)
{
    return pb_net_open(&scorers->shape, pb_tables_find(tables, SHAPE_TAG), SHAPE_INPUTS) == 4 &&
           pb_net_open(&scorers->match, pb_tables_find(tables, MATCH_TAG), MATCH_INPUTS) == 4;
}

/* The index of the cell's sharpest sample if none within 64 ms is sharper, or else -1. */
static int sharpest_sample(const pb_lead *lead, int cell)
{
    const int16_t *wave = lead->wave + (cell - 1) * PB_CELL;
    int32_t sharpness[3 * PB_CELL], rival = 0;
    for (int i = 0; i < 3 * PB_CELL; i++) sharpness[i] = pb_abs(pb_sharpness(wave + i)) * 32 + 31 - i;
    int32_t best = 0; /* the low bits break ties in favour of the earlier sample, and name it */
    for (int i = PB_CELL; i < 2 * PB_CELL; i++) best = pb_max(best, sharpness[i]);
    int at = 31 - (best & 31);
    for (int i = 0; i < PB_CELL; i++) rival = pb_max(rival, pb_max(sharpness[at - PB_CELL + i], sharpness[at + 1 + i]));
    return rival > best ? -1 : (cell - 1) * PB_CELL + at;
}

/* P waves and the ends of a QRS are most of the peaks in a clean signal. One that is small against the beats, and
 * has a peak of their size up to 2 cells before it or 3 after, is not worth a network's time. */
static bool is_beside_a_beat(const int16_t *peak, int32_t level)
{
    if (peak[0] > level - 2 * PB_ONE) return false;
    int32_t largest = pb_max(pb_max(pb_max(peak[-2], peak[-1]), pb_max(peak[1], peak[2])), peak[3]);
    return pb_abs(largest - level) < PB_ONE / 2;
}

/* A difference of wave samples as a share of the peak's sharpness: `scale` is 2^18 over that, so Q10. */
static inline int16_t relative(int32_t difference, int32_t bound, int32_t scale)
{
    return (int16_t)((pb_clamp(difference, -bound, bound) * scale) >> 8);
}

/* The slope from 128 ms before the peak to 128 ms after, as if the peak pointed up and lay on a sample. */
static void describe_qrs(const int16_t *wave, int offset_ms, pb_shape *shape, int16_t *restrict features)
{
    int32_t sharpness = pb_sharpness(wave), bound = 3 * pb_abs(sharpness), scale = (1 << 18) / sharpness;
    const int16_t *restrict near = wave - PB_SHAPE / 2 + (offset_ms >> 3);
    int32_t later = offset_ms & 7;
    int16_t slope[PB_SHAPE];
    for (int i = 0; i < PB_SHAPE; i++) {
        int32_t rise = ((near[i + 1] - near[i]) * (8 - later) + (near[i + 2] - near[i + 1]) * later) >> 3;
        features[i] = relative(rise, bound, scale);
        slope[i] = (int16_t)(sharpness < 0 ? -features[i] : features[i]);
    }
    pb_shape_from(shape, slope);
}

/* A coarser slope, out to 320 ms before the peak and 380 ms after. */
static void describe_p_and_t(const int16_t *wave, int16_t *restrict features)
{
    int32_t sharpness = pb_sharpness(wave), bound = 3 * pb_abs(sharpness), scale = (1 << 18) / sharpness;
    int32_t rise[COARSE_INPUTS];
    for (int i = 0; i < COARSE_INPUTS; i++) {
        const int16_t *from = wave + (i < 7 ? 4 * i - 41 : 4 * i - 16);
        rise[i] = from[4] + from[5] - from[0] - from[1];
    }
    for (int i = 0; i < COARSE_INPUTS; i++) features[i] = relative(rise[i] >> 1, bound, scale) >> 1;
}

/* The sizes of the cells around the peak's own. Returns their mean. */
static int32_t describe_context(const int16_t *own, int16_t *restrict features)
{
    const int16_t *restrict peaks = own + PB_CANDIDATE_LAG_CELLS + 1 - CONTEXT_CELLS;
    int32_t size = *own, sum = 0;
    for (int i = 0; i < CONTEXT_CELLS; i++) {
        /* Cells from before the start, or of a dead lead, are told from quiet ones by a value of their own. */
        int32_t above = pb_clamp(peaks[i] - size, -5 * PB_ONE, 3 * PB_ONE);
        features[i] = (int16_t)(peaks[i] <= PB_ONE ? -2 * PB_ONE : (above + 2 * PB_ONE) >> 1);
        sum += peaks[i] <= PB_ONE ? -3 * PB_ONE : above;
    }
    return size + sum / CONTEXT_CELLS;
}

static int32_t sway_around(const int16_t *wave)
{
    int32_t sum = 0;
    for (int i = -144; i < 48; i += 6) sum += pb_abs(wave[i]);
    return pb_log2((uint32_t)sum) - 5 * PB_ONE;
}

/* Over the 192 ms around the peak. */
static int32_t height_around(const int16_t *wave)
{
    int32_t highest = wave[0], lowest = wave[0];
    for (int i = -12; i < 12; i++) highest = pb_max(highest, wave[i]), lowest = pb_min(lowest, wave[i]);
    return pb_log2((uint32_t)(highest - lowest));
}

static int16_t *describe_slot(const pb_profile *profile, int slot, int32_t likeness, int32_t size, int16_t *features)
{
    const pb_bank *bank = &profile->bank;
    int32_t larger = bank->share[slot] ? pb_clamp(size - bank->size[slot], -3 * PB_ONE, 3 * PB_ONE) : 0;
    *features++ = (int16_t)pb_closeness(likeness);
    *features++ = (int16_t)larger;
    *features++ = (int16_t)pb_min(2 * pb_abs(larger), 2 * PB_ONE);
    *features++ = (int16_t)(pb_log2((uint32_t)bank->share[slot] >> 6) / 4);
    *features++ = profile->unrest[slot];
    *features++ = (int16_t)likeness;
    return features;
}

static void compare(const pb_profile *profile, const pb_candidate *found, const int32_t *likeness, int16_t *features)
{
    /* Noise leaves templates of its own, so the best of those learned in calm is shown apart. */
    int nearest = found->slot, commonest = pb_bank_commonest(&profile->bank), proven = commonest;
    for (int slot = 0; slot < PB_SLOTS; slot++)
        if (profile->unrest[slot] < PB_RESTLESS && likeness[slot] > likeness[proven]) proven = slot;
    features = describe_slot(profile, nearest, likeness[nearest], found->size, features);
    features = describe_slot(profile, commonest, likeness[commonest], found->size, features);
    features = describe_slot(profile, proven, likeness[proven], found->size, features);
    *features++ = (int16_t)pb_min(found->shape_logit / 4, 3 * PB_ONE);
    *features++ = (int16_t)(pb_above_level(profile, found->size) / 2);
    *features++ = (int16_t)(pb_above_level(profile, found->surround) / 2);
    *features++ = (int16_t)(pb_above_level(profile, profile->surround) / 2);
    *features++ = (int16_t)((found->size - found->surround) / 2);
    *features++ = (int16_t)(profile->level ? 0 : PB_ONE);
    *features++ = (int16_t)(pb_max(pb_log2((uint32_t)profile->stale_cells) - 5 * PB_ONE, 0) / 4);
    *features++ = (int16_t)(pb_above_level(profile, found->sway) / 2);
    *features++ = (int16_t)((found->size - found->sway) / 2);
    *features++ = (int16_t)pb_unrest(profile, found);
    *features++ = profile->calm_surround / 2;
    *features++ = profile->calm_sway / 2;
    *features++ = 2 * profile->clutter;
    *features = (int16_t)pb_clamp(found->shape_logit / 2, -PB_ONE, PB_ONE);
}

/* One peak, and where to find what is known of it. */
typedef struct {
    const pb_profile *profile, *other;
    const int16_t *wave, *other_wave; /* at the peak */
    int64_t time_ms;
    int offset_ms; /* of the peak from its sample */
} peak_site;

static int16_t *describe_fit(const pb_fit *fit, int16_t *features)
{
    *features++ = pb_feature(fit->gain);
    *features++ = pb_feature(fit->left / 2);
    *features++ = pb_feature(fit->projected);
    return features;
}

/* Noise moves a beat's peak or hides it behind a larger one, so the calm templates are sought around the peak. */
static void compare_with_calm(const peak_site *site, pb_candidate *found, int16_t *features)
{
    const pb_calm *calm = &site->profile->calm, *other = &site->other->calm;
    pb_fit fits[PB_SLOTS];
    memset(features, 0, CALM_INPUTS * sizeof *features);
    if (!calm->size) return;
    pb_calm_search(calm, site->wave, PB_CALM_REACH, fits);
    int rarer = (calm->usual + 1) % PB_SLOTS;
    for (int slot = 0; slot < PB_SLOTS; slot++)
        if (slot != calm->usual && calm->norm[slot] && (!calm->norm[rarer] || fits[slot].gain > fits[rarer].gain))
            rarer = slot;
    const pb_fit *usual = &fits[calm->usual], *best = fits[rarer].gain > usual->gain + PB_ONE ? &fits[rarer] : usual;
    found->gain = best->gain;
    found->shift_ms = (int8_t)(best->shift ? 8 * best->shift - site->offset_ms : 0);
    *features++ = PB_ONE;
    *features++ = pb_feature((found->size - calm->size) / 2);
    *features++ = pb_feature((found->surround - calm->size) / 2);
    *features++ = pb_feature(pb_taller(site->profile, found));
    features = describe_fit(usual, features);
    *features++ = (int16_t)(pb_abs(usual->shift) * PB_ONE / 4);
    features = describe_fit(&fits[rarer], features);
    *features++ = (int16_t)(pb_log2((uint32_t)calm->share[rarer] >> 6) / 4);

    /* Noise seldom mimics the usual beat in both leads within the same 8 ms. */
    if (!other->size) return;
    int shift = usual->shift + ((site->other->lag_ms + 4) >> 3);
    pb_calm_search(other, site->other_wave + shift, 1, fits);
    *features++ = pb_feature((other->size - site->other->surround) / 2);
    describe_fit(&fits[other->usual], features);
}

/* Runs both networks, and returns whether the candidate is worth keeping. */
static bool score(const pb_scorers *scorers, const peak_site *site, const int32_t *likeness, int16_t *features,
                  pb_candidate *found, pb_sink *sink)
{
    int16_t logits[4];
    describe_p_and_t(site->wave, features + PB_SHAPE);
    pb_show(sink, SHAPE_TAG, site->time_ms, features, SHAPE_INPUTS);
    pb_net_run(&scorers->shape, features, logits);
    found->shape_logit = logits[0];
    if (logits[0] < HOPELESS) return false;

    found->sway = (int16_t)sway_around(site->wave);
    found->height = (int16_t)height_around(site->wave);
    compare(site->profile, found, likeness, features);
    compare_with_calm(site, found, features + RUNNING_INPUTS);
    pb_show(sink, MATCH_TAG, site->time_ms, features, MATCH_INPUTS);
    pb_net_run(&scorers->match, features, logits);
    found->score = (int16_t)pb_min(logits[0], 12 * PB_ONE);
    return found->score >= HOPELESS;
}

bool pb_candidate_find(const pb_scorers *scorers, const pb_trace *trace, int lead, pb_profile *profile,
                       const pb_profile *other, pb_candidate *found, pb_sink *sink)
{
    const pb_lead *source = &trace->lead[lead];
    int cell = trace->cell - PB_CANDIDATE_LAG_CELLS;
    const int16_t *peak = source->peak + cell;
    profile->loudest = (int16_t)pb_max(peak[4], profile->loudest - 12); /* halves in 1.4 s */
    profile->stale_cells = (int16_t)pb_min(profile->stale_cells + 1, 1024);
    int32_t reference = profile->level ? pb_min(profile->level, profile->loudest) : profile->loudest;
    if (peak[0] < pb_max(reference - GATE, SMALLEST_SIZE) || (peak[-1] > peak[0] && peak[1] > peak[0])) return false;
    if (is_beside_a_beat(peak, profile->level)) return false;
    int index = sharpest_sample(source, cell);
    if (index < 0 || pb_is_missing(source, index)) return false;

    const int16_t *wave = source->wave + index;
    int offset_ms = pb_peak_offset(pb_sharpness(wave - 1), pb_sharpness(wave), pb_sharpness(wave + 1));
    int64_t time_ms = trace->origin_ms + index * 8 + offset_ms;
    peak_site site = {profile, other, wave, trace->lead[!lead].wave + index, time_ms, offset_ms};
    int16_t features[SHAPE_INPUTS];
    found->time = (uint32_t)time_ms;
    found->size = peak[0];
    found->lead = (uint8_t)lead;
    found->gain = found->shift_ms = 0;

    int32_t likeness[PB_SLOTS];
    describe_qrs(wave, offset_ms, &found->shape, features);
    found->surround = (int16_t)describe_context(peak, features + PB_SHAPE + COARSE_INPUTS);
    found->slot = (uint8_t)pb_bank_match(&profile->bank, &found->shape, likeness);
    found->likeness = (int16_t)likeness[found->slot];
    if (pb_above_level(profile, found->size) > -3 * PB_ONE / 2) {
        bool strange = found->likeness < PB_SAME_SHAPE || profile->bank.share[found->slot] < 1024;
        profile->clutter += (int16_t)((strange * PB_ONE - profile->clutter + 8) >> 4);
    }
    found->obvious = pb_rule_near_copy(profile, found);
    /* Training must see the obvious beats too, though their scores go unused. */
    bool hopeful = (!found->obvious || pb_is_tapped(sink)) && score(scorers, &site, likeness, features, found, sink);
    if (!found->obvious) return hopeful;
    profile->credit[found->slot]--;
    found->shape_logit = found->score = PB_OBVIOUS_LOGIT;
    found->sway = (int16_t)sway_around(wave);
    found->height = profile->calm.height;
    found->gain = NEAR_COPY_GAIN;
    found->shift_ms = 0;
    return true;
}

/* Falls within a few beats, and takes hundreds to rise. */
static void follow_calm(int16_t *calm, int32_t value, bool first)
{
    *calm = (int16_t)(first ? value : value < *calm ? *calm + ((value - *calm) >> 3) : *calm + 1);
}

static int learn_shape(pb_profile *profile, const pb_candidate *beat)
{
    pb_bank *bank = &profile->bank;
    int32_t unrest = profile->level ? pb_clamp(pb_unrest(profile, beat), 0, 3 * PB_ONE) : 0;
    bool noisy = unrest >= PB_RESTLESS || beat->size - beat->surround < 2 * PB_ONE;
    int slot = beat->slot;
    /* In noise a poor match says little about the beat, and must not push out what was learned in calm. */
    if (pb_likeness(&bank->shape[slot], &beat->shape) >= (noisy ? PB_SAME_SHAPE * 7 / 8 : PB_SAME_SHAPE)) {
        pb_bank_blend(bank, slot, &beat->shape, beat->size, bank->share[slot] < 1024 ? 2 : noisy ? 6 : 3);
        profile->unrest[slot] = (int16_t)pb_min(profile->unrest[slot], (3 * profile->unrest[slot] + unrest) / 4);
        if (unrest < PB_RESTLESS && bank->share[slot] > 3 * PB_ONE_BEAT)
            pb_calm_keep(&profile->calm, bank, slot, beat->height);
    } else {
        int restless = 0;
        for (int each = 1; each < PB_SLOTS; each++)
            if (profile->unrest[each] > profile->unrest[restless]) restless = each;
        if (unrest >= PB_RESTLESS && profile->unrest[restless] >= PB_RESTLESS && restless != pb_bank_commonest(bank))
            bank->share[restless] = 0;
        slot = pb_bank_adopt(bank, &beat->shape, beat->size);
        profile->unrest[slot] = (int16_t)unrest;
    }
    profile->credit[slot] = bank->share[slot] >= 1024 && beat->shape_logit > 4 * PB_ONE ? CREDIT : 0;
    return slot;
}

int pb_profile_learn(pb_profile *profile, const pb_candidate *beat)
{
    int slot = beat->obvious ? beat->slot : learn_shape(profile, beat);
    pb_bank_count(&profile->bank, slot);
    bool first = !profile->level;
    int shift = first ? 0 : profile->stale_cells > 64 ? 1 : 3;
    profile->level += (int16_t)((beat->size - profile->level) >> shift);
    profile->surround += (int16_t)((beat->surround - profile->surround) >> shift);
    follow_calm(&profile->calm_surround, pb_above_level(profile, beat->surround), first);
    follow_calm(&profile->calm_sway, pb_above_level(profile, beat->sway), first);
    profile->stale_cells = 0;
    return slot;
}

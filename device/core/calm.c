#include "calm.h"

#include "dot.h"

enum {
    UNIT = 8 * PB_ONE, /* log2 of the usual template's length, in the units that a search scales the slope to */
    STEEPEST = 4095,   /* in those units: the energy of 16 such samples stays below 2^28 */
};

void pb_calm_keep(pb_calm *calm, const pb_bank *bank, int slot, int32_t height)
{
    const int8_t *middle = bank->shape[slot].at + PB_SHAPE / 2;
    int32_t energy = 1, sharpness = 0;
    for (int i = 0; i < PB_CALM_TAPS; i++) {
        int8_t slope = calm->slope[slot][i] = middle[i - PB_CALM_TAPS / 2];
        energy += slope * slope;
    }
    /* The bank knows the beats' sharpness in uV, so the shape's own sharpness gives its scale. */
    for (int i = 0; i < 3; i++) sharpness += middle[-1 - i] - middle[i];
    calm->norm[slot] = (int16_t)pb_sqrt((uint32_t)energy);
    calm->length[slot] =
        (int16_t)(bank->size[slot] + pb_log2((uint32_t)energy) / 2 - pb_log2((uint32_t)pb_abs(sharpness)));
    memcpy(calm->share, bank->share, sizeof calm->share);
    if (calm->size && slot != pb_bank_commonest(bank) && slot != calm->usual) return;
    calm->height += (int16_t)((height - calm->height) >> (calm->size ? 2 : 0));
    calm->usual = (uint8_t)slot;
    calm->size = bank->size[slot];
}

void pb_calm_search(const pb_calm *calm, const int16_t *wave, int reach, pb_fit fits[PB_SLOTS])
{
    int16_t slope[PB_CALM_TAPS + 2 * PB_CALM_REACH];
    int32_t usual = calm->length[calm->usual], sums[PB_SLOTS], best[PB_SLOTS];
    int32_t scale = (int32_t)pb_exp2(pb_min(UNIT + 8 * PB_ONE - usual, 14 * PB_ONE)); /* Q8 */
    wave -= PB_CALM_TAPS / 2 + reach;
    for (int i = 0; i < PB_CALM_TAPS + 2 * reach; i++)
        slope[i] = (int16_t)pb_clamp(((wave[i + 1] - wave[i]) * scale) >> 8, -STEEPEST, STEEPEST);

    /* Sums stay below 2^23. The low four bits carry the position through the search. */
    for (int slot = 0; slot < PB_SLOTS; slot++) best[slot] = INT32_MIN;
    for (int at = 0; at <= 2 * reach; at++) {
        pb_dot_four_rows((const int8_t *)calm->slope, slope + at, PB_CALM_TAPS, sums);
        for (int slot = 0; slot < PB_SLOTS; slot++) best[slot] = pb_max(best[slot], sums[slot] * 16 + at);
    }
    memset(fits, 0, PB_SLOTS * sizeof *fits);
    for (int slot = 0; slot < PB_SLOTS; slot++) {
        if (!calm->norm[slot]) continue;
        int at = best[slot] & 15;
        int32_t energy = 0, along = (best[slot] >> 4) / calm->norm[slot];
        for (int i = 0; i < PB_CALM_TAPS; i++) energy += slope[at + i] * slope[at + i];
        int32_t log_length = UNIT + pb_clamp(calm->length[slot] - usual, -4 * PB_ONE, 4 * PB_ONE);
        int32_t length = (int32_t)pb_exp2(log_length), natural = length * length / 32; /* beats vary this much */
        int32_t left = pb_log2((uint32_t)(pb_max(energy + length * (length - 2 * along), 0) + natural));
        fits[slot] = (pb_fit){.gain = (int16_t)(pb_log2((uint32_t)(energy + natural)) - left),
                              .left = (int16_t)(left - 2 * log_length),
                              .projected = pb_sat16(along * PB_ONE / length),
                              .shift = (int16_t)(at - reach)};
    }
}

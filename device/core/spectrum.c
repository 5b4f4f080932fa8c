#include "spectrum.h"

#include "dot.h"
#include "net.h"

/* Lengths and lags are in points of 16 ms. */
enum {
    POINTS = PB_SPECTRUM_CELLS * PB_CELL / 2,
    LAGS = 40,
    COMPARED = POINTS - LAGS, /* a multiple of 16 */
    SHORTEST_PERIOD = 7,      /* 535 a minute */
    QUARTER = POINTS / 4,
    SMALLEST_SLOPE = 100, /* mean: that of 5 Hz at 77 uV from peak to peak. Smaller ripples count as asystole. */
    TYPICAL_SLOPE = 10 * PB_ONE,
    TYPICAL_LAG = 4 * PB_ONE
};

/* The correlation of the points with themselves at each lag, Q8. The points are within +-127. */
static void correlate(const int16_t *points, int32_t *correlations)
{
    /* Row r starts r points early, so four rows against one vector give four successive lags. */
    int8_t rows[4][COMPARED];
    int32_t own = 1, sums[4];
    for (int i = 0; i < COMPARED; i++) {
        for (int row = 0; row < 4; row++) rows[row][i] = (int8_t)points[i + 3 - row];
        own += points[i + 3] * points[i + 3];
    }
    int32_t other = own;
    for (int lag = 0; lag < LAGS; lag++) {
        const int16_t *later = points + 3 + lag;
        if (lag % 4 == 0) pb_dot_four_rows(rows[0], later, COMPARED, sums);
        correlations[lag] = pb_clamp(2 * PB_ONE * sums[lag % 4] / (own + other), -PB_ONE, PB_ONE);
        if (lag < LAGS - 4) other += later[COMPARED] * later[COMPARED] - later[0] * later[0];
    }
}

/* Returns the period in points. */
static int describe_periodicity(const int16_t *points, int16_t *f)
{
    static const uint8_t short_lags[] = {1, 2, 3, 5, 8};
    int32_t correlations[LAGS], best = -PB_ONE, size = 0;
    int period = LAGS - 1, trough = 1;
    correlate(points, correlations);
    for (int lag = 1; lag < LAGS - 1; lag++) {
        const int32_t *at = correlations + lag;
        /* Multiples of a period repeat as well as it does, so a later peak or trough must be clearly better. */
        if (lag >= SHORTEST_PERIOD && at[0] >= pb_max(at[-1], at[1]) && at[0] > best + PB_ONE / 8)
            best = at[0], period = lag;
        if (at[0] < correlations[trough] - (lag > trough + 1) * PB_ONE / 8) trough = lag;
        size += pb_abs(at[0]);
    }
    *f++ = (int16_t)(2 * pb_max(best, 0));
    *f++ = (int16_t)(pb_log2((uint32_t)period) - TYPICAL_LAG);
    *f++ = (int16_t)(2 * correlations[trough]);
    *f++ = (int16_t)(pb_log2((uint32_t)trough) - TYPICAL_LAG + PB_ONE);
    *f++ = (int16_t)(size / 8);
    for (size_t i = 0; i < sizeof short_lags; i++) *f++ = (int16_t)(2 * correlations[short_lags[i]]);
    return period;
}

int32_t pb_spectrum_describe(const pb_lead *lead, int end_cell, int32_t qrs_size, int16_t *f)
{
    int32_t slopes[POINTS], quarters[4] = {0}, total = 0, height = 0, largest = 0, smallest = INT32_MAX;
    const int16_t *wave = lead->wave + (end_cell - PB_SPECTRUM_CELLS) * PB_CELL;
    for (int i = 0; i < POINTS; i++, wave += 2) {
        /* The change over 48 ms, summed over 24 ms: it keeps 3 to 15 Hz. */
        slopes[i] = wave[1] + wave[0] + wave[-1] - wave[-5] - wave[-6] - wave[-7];
        total += pb_abs(slopes[i]);
        height += pb_abs(wave[0]);
        quarters[i / QUARTER] = pb_max(quarters[i / QUARTER], pb_abs(slopes[i]));
    }
    int32_t sharpness = 0, sharpest = 0, gaps = 0;
    for (int cell = end_cell - PB_SPECTRUM_CELLS; cell < end_cell; cell++) {
        sharpness += lead->peak[cell];
        sharpest = pb_max(sharpest, lead->peak[cell]);
        gaps += lead->missing[cell] != 0;
    }
    if (total < SMALLEST_SLOPE * POINTS || gaps > PB_SPECTRUM_CELLS / 2) return 0;
    for (int i = 0; i < 4; i++) largest = pb_max(largest, quarters[i]), smallest = pb_min(smallest, quarters[i]);

    int16_t points[POINTS];
    int32_t scale = (127 << 16) / largest, still = 0, slow = 0, skew = 0;
    for (int i = 0; i < POINTS; i++) {
        int32_t point = points[i] = (int16_t)(slopes[i] * scale / 65536);
        still += pb_abs(point) < 8;
        slow += pb_abs(point) < 24;
        skew += point * pb_abs(point);
    }
    int32_t mean = pb_log2((uint32_t)total / POINTS);
    sharpness /= PB_SPECTRUM_CELLS;
    *f++ = PB_ONE;
    *f++ = pb_feature(pb_log2((uint32_t)largest) - mean - 2 * PB_ONE);
    *f++ = pb_feature(pb_log2((uint32_t)largest) - pb_log2((uint32_t)smallest));
    *f++ = (int16_t)(4 * still);
    *f++ = (int16_t)(4 * slow - PB_ONE);
    *f++ = pb_feature(pb_abs(skew) / 256);
    *f++ = pb_feature(sharpness - mean + 2 * PB_ONE);
    *f++ = pb_feature(sharpest - sharpness - 2 * PB_ONE);
    *f++ = pb_feature(pb_log2((uint32_t)height / POINTS) - mean + PB_ONE);
    *f++ = pb_feature((mean - (qrs_size ? qrs_size : TYPICAL_SLOPE)) / 2);
    return 16 * describe_periodicity(points, f);
}

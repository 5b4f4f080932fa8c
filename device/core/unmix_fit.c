#include "unmix_fit.h"

#define TAPS PB_UNMIX_TAPS
#define CENTRE PB_UNMIX_CENTRE
#define UNITY PB_UNMIX_UNITY
#define CENTRE_PAIR (CENTRE * TAPS - CENTRE * (CENTRE - 1) / 2)
#define LEAK_BITS 18  /* within 4 */
#define TAP_BITS 21   /* within 32 */
#define RIDGE_SHIFT 5 /* the outer taps' ridge is 1/32 of the reference's power */
#define NOISE_FLOOR PB_UNMIX_UV(2)

static int32_t round_shift(int32_t a, int shift) { return (a + (1 << (shift - 1))) >> shift; }

/* The leak's weight at which the output's size is uncertain by about 1 / sqrt(n), Q4. */
static int32_t weight_for(const pb_unmix_fit *fit, int32_t n)
{
    return pb_unmix_times(pb_unmix_times(fit->gain, fit->gain), 16 * n);
}

static void scale_taps(pb_unmix_fit *fit, int32_t factor)
{
    fit->gain = 0;
    for (int i = 0; i < TAPS; i++)
        fit->gain += fit->taps[i] = pb_unmix_limit(pb_unmix_times(fit->taps[i], factor), TAP_BITS);
}

void pb_unmix_fit_start(pb_unmix_fit *fit, int32_t leak, int32_t gain)
{
    memset(fit, 0, sizeof *fit);
    fit->leak = pb_unmix_limit(leak, LEAK_BITS);
    fit->gain = fit->taps[CENTRE] = pb_unmix_limit(gain, TAP_BITS);
    fit->leak_weight = pb_unmix_limit(weight_for(fit, 4000), 24);
}

void pb_unmix_fit_tick(pb_unmix_fit *fit, const pb_unmix_tick *tick, int place, bool in_beat)
{
    /* The divisor holds each weighted slope within 32, or 2^12 in Q7, so a block's sums are within 2^28. */
    int32_t weight = (1 << 24) / (tick->envelope + NOISE_FLOOR + (tick->reference_bound >> 5));
    for (int i = 0; i < TAPS; i++) fit->block[i][place] = (int16_t)round_shift(tick->reference[i] * weight, 17);
    fit->block[TAPS][place] = (int16_t)round_shift(tick->output * weight, 17);

    /* A further half difference favours the QRS complex over the slower artifact. */
    int32_t ecg = tick->output - (fit->last_output >> 1);
    int32_t reference = tick->reference[CENTRE] - (fit->last_reference >> 1);
    fit->last_output = tick->output;
    fit->last_reference = tick->reference[CENTRE];
    fit->reference_size += (pb_abs(reference) - fit->reference_size) >> 2;
    if (!in_beat) return;
    weight = (1 << 24) / (fit->reference_size + NOISE_FLOOR + (pb_abs(ecg) >> 6));
    ecg = round_shift(ecg * weight, 18);             /* Q6, at most 64 */
    reference = round_shift(reference * weight, 14); /* Q10, at most 4 */
    fit->beat_error += ecg * reference;
    fit->beat_weight += ecg * ecg;
}

/* Solves the symmetric system whose upper triangle is given, with the right side in the last column.
 * That column becomes the answer, Q16. */
static void solve(int32_t rows[TAPS][TAPS + 1])
{
    for (int i = 0; i < TAPS; i++) {
        rows[i][i] = pb_max(rows[i][i], 1);
        for (int below = i + 1; below < TAPS; below++) {
            int32_t factor = pb_unmix_over(rows[i][below], rows[i][i]);
            for (int j = below; j <= TAPS; j++)
                rows[below][j] = pb_unmix_limit(rows[below][j] - pb_unmix_times(factor, rows[i][j]), 30);
        }
    }
    for (int i = TAPS - 1; i >= 0; i--) {
        rows[i][TAPS] = pb_unmix_limit(pb_unmix_over(rows[i][TAPS], rows[i][i]), TAP_BITS);
        for (int above = 0; above < i; above++)
            rows[above][TAPS] = pb_unmix_limit(rows[above][TAPS] - pb_unmix_times(rows[above][i], rows[i][TAPS]), 30);
    }
}

/* The sum of the product of two weighted slopes over the block's ticks, from half of them: Q8. */
static int32_t block_product(const pb_unmix_fit *fit, int first, int second)
{
    int32_t sum = 0;
    for (int i = 0; i < PB_UNMIX_BLOCK; i++) sum += fit->block[first][i] * fit->block[second][i];
    return round_shift(sum, 5);
}

/* The share of the past to forget. It grows while the errors keep one sign, as the mixing is then changing. */
static int32_t forgetting(pb_unmix_fit *fit, int32_t error, int32_t power, int32_t least)
{
    fit->bias += error - (fit->bias >> 2);
    fit->bias_variance += power - (fit->bias_variance >> 2);
    int32_t surprise = pb_unmix_times(fit->bias, fit->bias * 200); /* 0.8 of its square, Q8 */
    int32_t growth = surprise >> 3 > fit->bias_variance ? 48 : surprise > fit->bias_variance ? 24 : 15;
    return fit->forget = pb_clamp(fit->forget * growth >> 4, least, UNITY / 2);
}

void pb_unmix_fit_taps(pb_unmix_fit *fit, int32_t least_forgotten)
{
    int32_t rows[TAPS][TAPS + 1], gain_step = 0;
    for (int i = 0; i < TAPS; i++)
        for (int j = i; j <= TAPS; j++) rows[i][j] = block_product(fit, i, j);
    int32_t power = rows[CENTRE][CENTRE], forget = forgetting(fit, rows[CENTRE][TAPS], power, least_forgotten);
    int32_t *pair = fit->pairs, past_power = pair[CENTRE_PAIR];
    for (int i = 0; i < TAPS; i++) {
        for (int j = i; j < TAPS; j++, pair++) rows[i][j] = *pair += rows[i][j] - pb_unmix_times(*pair, forget);
        /* Once the leads are aligned the centre tap nearly suffices, so a ridge draws the outer ones towards 0. */
        int distance = pb_abs(i - CENTRE);
        rows[i][i] += ((past_power + power) >> RIDGE_SHIFT) * distance + 13;
        rows[i][TAPS] -= pb_unmix_times(power * distance, fit->taps[i] >> RIDGE_SHIFT);
    }
    /* As in a Kalman filter, the share to forget goes with what is known. So what strong artifact has taught
     * outlasts a spell of weak artifact, which could not teach it again. */
    int32_t known = pb_min(pb_unmix_over(fit->pairs[CENTRE_PAIR], past_power + 1), 4 * UNITY);
    fit->forget = pb_min(pb_unmix_times(forget, known), UNITY / 2);
    solve(rows);
    for (int i = 0; i < TAPS; i++) {
        fit->taps[i] += rows[i][TAPS];
        gain_step += rows[i][TAPS];
    }

    /* Steps in one direction build up a rate, which follows a steady drift with no lag. */
    int32_t step = pb_unmix_over(gain_step, fit->gain | 1);
    int32_t push = pb_unmix_times(step, forget * 64);
    bool settled = pb_abs(step) < UNITY / 4;
    int32_t kept = pb_unmix_times(fit->gain_rate, UNITY - (forget * 3 >> 3));
    fit->gain_rate = settled ? pb_unmix_limit(kept + push, 18) : 0;
    scale_taps(fit, UNITY + round_shift(fit->gain_rate, 8));
    fit->refitted = true;
}

int32_t pb_unmix_fit_lag(const pb_unmix_fit *fit)
{
    return pb_unmix_over(fit->taps[CENTRE - 1] - fit->taps[CENTRE + 1], fit->gain | 1);
}

void pb_unmix_fit_shift(pb_unmix_fit *fit, int32_t ticks)
{
    int32_t to_centre = pb_unmix_times(fit->taps[CENTRE - 1] + fit->taps[CENTRE], ticks / 2);
    int32_t from_centre = pb_unmix_times(fit->taps[CENTRE] + fit->taps[CENTRE + 1], ticks / 2);
    fit->taps[CENTRE - 1] -= to_centre;
    fit->taps[CENTRE] += to_centre - from_centre;
    fit->taps[CENTRE + 1] += from_centre;
    fit->refitted = false;
}

void pb_unmix_fit_leak(pb_unmix_fit *fit)
{
    int32_t error = round_shift(fit->beat_error, 11), weight = fit->beat_weight >> 7;
    int32_t prior = weight_for(fit, 300), halve = fit->recent_weight > prior;
    fit->recent_error = pb_unmix_limit((fit->recent_error >> halve) + error, 29);
    fit->recent_weight = (fit->recent_weight >> halve) + weight;
    if (!pb_unmix_fit_is_sure(fit)) fit->leak_weight >>= halve; /* the mixing has changed */
    /* As in a Kalman filter: the better the leak is known, the sooner it is forgotten. */
    fit->leak_weight += weight - pb_unmix_times(fit->leak_weight, fit->leak_weight >> 10);
    /* Under heavy artifact a few beats say little, and a small leak is the likeliest. */
    int32_t step = pb_unmix_over(error, fit->leak_weight + pb_min(prior, 16 * 600) + 16);
    int32_t most = pb_unmix_over(UNITY / 4, pb_abs(fit->gain) + UNITY / 16);
    step = pb_clamp(step, -most, most);
    fit->leak = pb_unmix_limit(fit->leak + step, LEAK_BITS);
    /* The step changes how much artifact the reference holds; the taps make up for that at once. */
    scale_taps(fit, pb_unmix_over(UNITY, UNITY - pb_unmix_times(step, fit->gain)));
}

bool pb_unmix_fit_is_sure(const pb_unmix_fit *fit)
{
    int32_t size_error = pb_abs(pb_unmix_times(fit->recent_error, fit->gain));
    return fit->leak_weight > weight_for(fit, 20) && size_error <= fit->recent_weight * 3 / 8;
}

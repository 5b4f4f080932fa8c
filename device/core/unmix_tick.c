#include "unmix_tick.h"

static int32_t saturate(int64_t a)
{
    return PB_UNMIX_RARELY(a != (int32_t)a) ? (int32_t)(a >> 63) ^ ((1 << 29) - 1) : pb_unmix_limit((int32_t)a, 29);
}

int32_t pb_unmix_times(int32_t a, int32_t b) { return saturate(((int64_t)a * b + PB_UNMIX_UNITY / 2) >> 16); }

int32_t pb_unmix_over(int32_t a, int32_t b) { return saturate((int64_t)a * PB_UNMIX_UNITY / b); }

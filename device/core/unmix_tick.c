#include "unmix_tick.h"

static int32_t saturate(int64_t a)
{
    return PB_UNMIX_RARELY(a != (int32_t)a) ? (int32_t)(a >> 63) ^ ((1 << 29) - 1) : pb_unmix_limit((int32_t)a, 29);
}

int32_t pb_unmix_times(int32_t a, int32_t b) { return saturate(((int64_t)a * b + PB_UNMIX_UNITY / 2) >> 16); }

/* The core has no other signed 64-bit division, so dividing magnitudes saves linking one. */
int32_t pb_unmix_over(int32_t a, int32_t b)
{
    uint32_t above = a < 0 ? -(uint32_t)a : (uint32_t)a, below = b < 0 ? -(uint32_t)b : (uint32_t)b;
    int64_t quotient = (int64_t)((uint64_t)above * PB_UNMIX_UNITY / below);
    return saturate((a ^ b) < 0 ? -quotient : quotient);
}

/* Opens the core's inner parts to ctypes. */
#include <stdlib.h>

#include "trace.h"

int32_t probe_log2(uint32_t x) { return pb_log2(x); }

int probe_wave(uint32_t rate_mhz, const int32_t *samples, int frames, int16_t *wave)
{
    pb_filter filter;
    int32_t count = 0;
    uint8_t *hum = malloc((size_t)frames);
    pb_filter_init(&filter, (pb_config){rate_mhz, 100000, 1, 0});
    for (int at = 0; at < frames;) at += pb_filter_run(&filter, samples + at, 1, frames - at, wave, hum, &count);
    free(hum);
    return count;
}

#include "net.h"

#include "dot.h"

/* A section is: u16 layers, u16 inputs; then for each layer
 * u32 units, i32 bias[units], u8 shift[units], i8 weight[units][inputs]. */
enum { MAX_SHIFT = 14, MAX_BIAS = 1 << 29 };

int16_t pb_feature(int32_t value) { return (int16_t)pb_clamp(value, -3 * PB_ONE, 3 * PB_ONE); }

int pb_net_open(pb_net *net, pb_bytes section, int inputs)
{
    const uint16_t *head = (const uint16_t *)section.bytes;
    if (section.size < 4 || head[0] == 0 || head[1] > inputs) return 0;
    uint32_t at = 4, width = head[1];
    for (int layer = 0; layer < head[0]; layer++) {
        if (width % 16 || width == 0 || width > PB_NET_MAX_INPUTS || section.size - at < 4) return 0;
        uint32_t units = *(const uint32_t *)(section.bytes + at);
        at += 4;
        if (units % 4 || units > PB_NET_MAX_UNITS || section.size - at < units * (5 + width)) return 0;
        const int32_t *bias = (const int32_t *)(section.bytes + at);
        const uint8_t *shift = (const uint8_t *)(bias + units);
        for (uint32_t unit = 0; unit < units; unit++)
            if (shift[unit] > MAX_SHIFT || bias[unit] > MAX_BIAS || bias[unit] < -MAX_BIAS) return 0;
        at += units * (5 + width);
        width = units;
    }
    net->section = section.bytes;
    return (int)width;
}

static inline void activate(const int32_t *sums, const int32_t *bias, const uint8_t *shift, int n, int32_t lowest,
                            int16_t *restrict activations)
{
    for (int unit = 0; unit < n; unit++) {
        int32_t rounded = sums[unit] + bias[unit] + ((1 << shift[unit]) >> 1);
        activations[unit] = (int16_t)pb_clamp(rounded >> shift[unit], lowest, 32767);
    }
}

void pb_net_run(const pb_net *net, const int16_t *inputs, int16_t *outputs)
{
    int16_t hidden[2][PB_NET_MAX_UNITS];
    int32_t sums[PB_NET_MAX_UNITS];
    const uint16_t *head = (const uint16_t *)net->section;
    const uint8_t *at = net->section + 4;
    int width = head[1];
    for (int layers_left = head[0] - 1; layers_left >= 0; layers_left--) {
        int units = *(const int32_t *)at;
        const int32_t *bias = (const int32_t *)at + 1;
        const uint8_t *shift = (const uint8_t *)(bias + units);
        const int8_t *weights = (const int8_t *)shift + units;
        int16_t *activations = layers_left ? hidden[layers_left & 1] : outputs;
        int32_t lowest = layers_left ? 0 : -32767;
        for (int unit = 0; unit < units; unit += 4)
            pb_dot_four_rows(weights + unit * width, inputs, width, sums + unit);
        int unit = 0;
        /* A fixed count lets a host vectorise. A patch gains nothing from the second copy. */
        for (; sizeof(void *) > 4 && unit + 16 <= units; unit += 16)
            activate(sums + unit, bias + unit, shift + unit, 16, lowest, activations + unit);
        activate(sums + unit, bias + unit, shift + unit, units - unit, lowest, activations + unit);
        at = (const uint8_t *)weights + units * width;
        inputs = activations;
        width = units;
    }
}

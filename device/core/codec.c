/* Each sample's step from the one before is predicted from the last two steps, and the error is Rice-coded.
 * The predictor has one pair of weights for the baseline and one for steep stretches such as the QRS. */
#include "codec.h"

#include "frame.h"

#define ESCAPE 12          /* this many zeros: the error follows in full */
#define MAX_STEP (1 << 20) /* with MAX_WEIGHT, keeps the prediction's sum within 2^30 */
#define MAX_WEIGHT 512     /* 2.0 in Q8 */
#define WEIGHT_STEP 8      /* every weight is a multiple of this */
#define MAX_PUT_BITS 24
#define MAX_LEVEL_BITS 22 /* keeps the Q4 means within 2^26, and the Rice parameter within 22 */

typedef struct {
    int32_t step[2];
    int32_t nudge[2];     /* WEIGHT_STEP, with the sign of each step */
    int32_t weight[2][2]; /* Q8: [steep][lag] */
    int32_t mean, floor;  /* Q4: of recent folded errors, and of those outside steep stretches */
    int32_t *active;
} model;

typedef struct {
    uint8_t *bytes;
    size_t room, used;
    uint32_t held, count;
} writer;

typedef struct {
    const uint8_t *bytes;
    size_t size, bit;
} reader;

/* 0, -1, 1, -2, ... to 0, 1, 2, 3, ... */
static uint32_t fold(uint32_t x) { return x << 1 ^ (0 - (x >> 31)); }
static uint32_t unfold(uint32_t x) { return x >> 1 ^ (0 - (x & 1)); }
static int32_t sign(int32_t x) { return (x > 0) - (x < 0); }

static void start(model *m, uint32_t level_bits)
{
    memset(m, 0, sizeof *m);
    m->weight[1][0] = 25 * WEIGHT_STEP;
    m->mean = m->floor = 16 << level_bits;
}

static inline uint32_t predict(model *m, int *rice)
{
    int32_t last = pb_abs(m->step[0]);
    m->active = m->weight[(last + pb_abs(m->step[1])) * 16 > 3 * m->floor];
    *rice = pb_top_bit((uint32_t)(m->mean + 4 * last) >> 4 | 1);
    return (uint32_t)((m->active[0] * m->step[0] + m->active[1] * m->step[1] + 128) >> 8);
}

/* A weight at its limit stays there. */
static inline void adjust(int32_t *weight, int32_t change)
{
    if ((uint32_t)(*weight + change + MAX_WEIGHT) <= 2 * MAX_WEIGHT) *weight += change;
}

static inline void learn(model *m, uint32_t step, uint32_t folded)
{
    /* The limit stops one jump, such as a gap's edge, from inflating the code of what follows. */
    uint32_t limit = (uint32_t)pb_min(m->mean + 32, 1 << MAX_LEVEL_BITS);
    int32_t size = (int32_t)(folded < limit ? folded : limit) * 16,
            error_sign = (folded != 0) - 2 * (int32_t)(folded & 1);
    m->mean += (size - m->mean) >> 3;
    m->floor += (pb_min(size, 2 * m->floor + 16) - m->floor) >> 4;
    adjust(m->active, error_sign * m->nudge[0]);
    adjust(m->active + 1, error_sign * m->nudge[1]);
    m->nudge[1] = m->nudge[0];
    m->nudge[0] = WEIGHT_STEP * sign((int32_t)step);
    m->step[1] = m->step[0];
    m->step[0] = pb_clamp((int32_t)step, -MAX_STEP, MAX_STEP);
}

/* The low n (at most MAX_PUT_BITS) bits of value, lowest first. */
static void put(writer *w, uint32_t value, int n)
{
    uint32_t held = w->held | (value & ((1u << n) - 1)) << w->count, count = w->count + (uint32_t)n;
    for (; count >= 8; count -= 8, held >>= 8) {
        size_t at = w->used++;
        if (at < w->room) w->bytes[at] = (uint8_t)held;
    }
    w->held = held, w->count = count;
}

static void put_wide(writer *w, uint32_t value)
{
    int n = pb_top_bit(value | 1) + 1;
    put(w, (uint32_t)n - 1, 5);
    put(w, value, pb_min(n, 16));
    put(w, value >> 16, pb_max(n - 16, 0));
}

/* At least the next 25 bits; zeros past the end. */
static inline uint32_t peek(const reader *r)
{
    size_t at = r->bit >> 3;
    uint32_t word = 0;
    if (at + 4 <= r->size)
        word = pb_read32(r->bytes + at);
    else
        for (size_t i = at; i < r->size; i++) word |= (uint32_t)r->bytes[i] << 8 * (i - at);
    return word >> (r->bit & 7);
}

static inline uint32_t get(reader *r, int n)
{
    uint32_t value = peek(r) & ((1u << n) - 1);
    r->bit += (size_t)n;
    return value;
}

static uint32_t get_wide(reader *r)
{
    int n = (int)get(r, 5) + 1;
    uint32_t low = get(r, pb_min(n, 16));
    return low | get(r, pb_max(n - 16, 0)) << 16;
}

/* The mean bit length of a channel's first steps, from which the model starts. */
static uint32_t first_level(const int32_t *x, size_t rows, size_t channels)
{
    int32_t sum = 4;
    for (size_t row = 1; row <= 8 && row < rows; row++, x += channels)
        sum += pb_top_bit(fold((uint32_t)x[channels] - (uint32_t)x[0]) | 1);
    return (uint32_t)pb_min(sum >> 3, MAX_LEVEL_BITS);
}

size_t pb_encode(const int32_t *samples, size_t rows, size_t channels, uint8_t *out, size_t room)
{
    writer w = {out, room, 0, 0, 0};
    for (size_t channel = 0; channel < channels; channel++) {
        const int32_t *x = samples + channel;
        uint32_t level = first_level(x, rows, channels);
        model m;
        start(&m, level);
        put_wide(&w, fold((uint32_t)x[0]));
        put(&w, level, 5);
        for (size_t row = 1; row < rows; row++, x += channels) {
            int rice;
            uint32_t step = (uint32_t)x[channels] - (uint32_t)x[0], folded = fold(step - predict(&m, &rice));
            uint32_t zeros = folded >> rice;
            if (zeros < ESCAPE && rice <= MAX_PUT_BITS - ESCAPE) { /* nearly always */
                put(&w, (2 * folded + 1) << zeros, (int)zeros + 1 + rice);
            } else if (zeros < ESCAPE) {
                put(&w, 1u << zeros, (int)zeros + 1);
                put(&w, folded, rice);
            } else {
                put(&w, 0, ESCAPE);
                put_wide(&w, folded);
            }
            learn(&m, step, folded);
        }
    }
    put(&w, 0, 7);
    return w.used <= room ? w.used : 0;
}

bool pb_decode(const uint8_t *bytes, size_t size, size_t rows, size_t channels, int32_t *samples)
{
    reader r = {bytes, size, 0};
    for (size_t channel = 0; channel < channels && rows; channel++) {
        uint32_t value = unfold(get_wide(&r)), level = get(&r, 5);
        if (level > MAX_LEVEL_BITS) return false;
        model m;
        start(&m, level);
        samples[channel] = (int32_t)value;
        for (size_t row = 1; row < rows; row++) {
            int rice;
            uint32_t guess = predict(&m, &rice), ahead = peek(&r) | 1u << ESCAPE, folded;
            uint32_t zeros = (uint32_t)pb_top_bit(ahead & (0 - ahead));
            r.bit += zeros + (zeros < ESCAPE);
            folded = zeros < ESCAPE ? zeros << rice | get(&r, rice) : get_wide(&r);
            uint32_t step = guess + unfold(folded);
            value += step;
            samples[row * channels + channel] = (int32_t)value;
            learn(&m, step, folded);
        }
    }
    return rows && (r.bit + 7) >> 3 == size;
}

size_t pb_pack_events(const pb_event *events, size_t count, uint32_t base, uint8_t *out)
{
    writer w = {out, count * PB_PACKED_EVENT_MAX, 0, 0, 0};
    for (const pb_event *event = events; event < events + count; event++) {
        const int16_t fields[3] = {event->a, event->b, event->c};
        put(&w, event->kind, 4);
        put(&w, event->code, 8);
        put_wide(&w, fold((uint32_t)event->sample - base));
        for (int i = 0; i < 3; i++) put(&w, (uint32_t)fields[i] << 1 | (fields[i] != 0), fields[i] ? 17 : 1);
    }
    put(&w, 0, 7);
    return w.used;
}

size_t pb_unpack_events(const uint8_t *bytes, size_t size, uint32_t base, pb_event *events)
{
    reader r = {bytes, size, 0};
    for (size_t count = 0;; count++) {
        int16_t fields[3];
        uint8_t kind = (uint8_t)get(&r, 4), code = (uint8_t)get(&r, 8);
        int32_t sample = (int32_t)(base + unfold(get_wide(&r)));
        for (int i = 0; i < 3; i++) fields[i] = (int16_t)(get(&r, 1) ? get(&r, 16) : 0);
        if (r.bit > 8 * size) return count;
        events[count] = (pb_event){sample, kind, code, fields[0], fields[1], fields[2]};
    }
}

/* What the core reports, and where the stages put it. */
#ifndef PB_EVENT_H
#define PB_EVENT_H

#include "fixed.h"

/* The count that stands for a sample that was not taken, or taken with a lead off.
 * It is the lowest integer that 32-bit MicroPython holds without allocating. */
#define PB_GAP (-(1 << 30))

/* Kind    sample      code                        a                   b                  c
 * BEAT    R peak      1 if the interval from the  R amplitude, uV     confidence, Q15    signal quality, 0..100
 *                     beat before is a true RR
 * LABEL   R peak      N, S, V, L, R or Q          its probability, Q15
 * EPOCH   its end     a pb_verdict                P(AF), Q15          first PC, Q12      second PC, Q12
 * ONSET   its start   a pb_span                   VT: its rate so far
 * OFFSET  its end     a pb_span                   VT: its mean rate; pause: 1 if it is taken back
 *
 * Rates are in beats a minute. A possible pause is asystole or a loose electrode, and lies within unreadable time.
 * A pause that is taken back becomes one, from its start.
 * Events of one kind (and span) come in time order; kinds differ in their delay. */
typedef enum { PB_BEAT = 1, PB_LABEL, PB_EPOCH, PB_ONSET, PB_OFFSET } pb_kind;
typedef enum {
    PB_AF = 'A',
    PB_FLUTTER = 'F',
    PB_PAUSE = 'P',
    PB_POSSIBLE_PAUSE = 'Q',
    PB_UNREADABLE = 'U',
    PB_VT = 'V'
} pb_span;
typedef enum { PB_NO_VERDICT, PB_VERDICT_NOT_AF, PB_VERDICT_AF } pb_verdict;

/* 16 bytes with no padding; little-endian on every target, so it goes on the link as it is. */
typedef struct {
    int64_t sample; /* input samples since the chain was started */
    uint8_t kind, code;
    int16_t a, b, c;
} pb_event;

/* Training sees a stage's features through a tap. The tag is that of the table section they feed. */
typedef void pb_tap(void *context, uint32_t tag, int64_t time_ms, const int16_t *features, int n);

typedef struct {
    pb_event *events;
    uint32_t capacity, count;
    uint32_t rate_mhz; /* of the input, to turn the stages' milliseconds into samples */
    pb_tap *tap;       /* NULL except in training */
    void *tap_context;
} pb_sink;

/* Appends an event at the input sample nearest to time_ms. */
void pb_emit(pb_sink *sink, int64_t time_ms, pb_kind kind, int code, int32_t a, int32_t b, int32_t c);

/* Only a host trains, so a microcontroller's build leaves the taps out. */
static inline bool pb_is_tapped(const pb_sink *sink) { return __STDC_HOSTED__ && sink->tap; }

static inline void pb_show(pb_sink *sink, uint32_t tag, int64_t time_ms, const int16_t *features, int n)
{
    if (pb_is_tapped(sink)) sink->tap(sink->tap_context, tag, time_ms, features, n);
}

#endif

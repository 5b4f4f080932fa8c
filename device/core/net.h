/* A small perceptron: ReLU layers, then a linear one.
 *
 * Data   Inputs, activations and outputs are Q8 in int16_t. Weights are int8_t, with a shift for each unit.
 * Range  At most 128 inputs of 2^15 times weights of 2^7, plus a bias within 2^29: a sum stays below 2^31
 *        for any input. Activations saturate.
 * Cost   About 1.8 instructions a weight on a Cortex-M4. */
#ifndef PB_NET_H
#define PB_NET_H

#include "tables.h"

#define PB_NET_MAX_INPUTS 128
#define PB_NET_MAX_UNITS 64

typedef struct {
    const uint8_t *section;
} pb_net;

/* Checks a table section and points `net` at it. The stage has `inputs` features, a multiple of 16, of
 * which a network may read only the first: so a stage can gain features, and stored tables keep their meaning.
 * Returns the number of outputs, a multiple of 4, or 0 if the section is not such a network. */
int pb_net_open(pb_net *net, pb_bytes section, int inputs);

/* Holds an input to +-3.0, so that an outlier cannot swamp the others. */
int16_t pb_feature(int32_t value);

void pb_net_run(const pb_net *net, const int16_t *inputs, int16_t *outputs);

#endif

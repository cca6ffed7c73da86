// The readers of each kind of block. They fill in a block's kind, name and branch, but not its outer norms.
#pragma once

#include "compiler/graph/linear.h"

typedef enum { LAYER_FULL, LAYER_SLIDING, LAYER_CONVOLUTION, LAYER_LINEAR } LayerType;

// As layer_types spells it.
const char *layer_type_name(LayerType type);

// The layers of `stack` before this block's are complete.
void attention_read(const Reader *reader, Node scope, const Stack *stack, LayerType type, Block *block);
void cross_attention_read(const Reader *reader, Node scope, const Stack *encoder, Block *block);

void short_convolution_read(const Reader *reader, Node scope, Block *block);
void delta_rule_read(const Reader *reader, Node scope, Block *block);

void feed_forward_read(const Reader *reader, Node layer, Block *block);

// Also takes the bias that `block` adds after mixing. With `experts` 0, the config or the router tells.
Router router_read(const Reader *reader, Node scope, int experts, Block *block);

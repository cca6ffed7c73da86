// Infers the blocks that keep a state in place of keys and values.
#include "compiler/graph/blocks.h"

#include "compiler/support/text.h"

enum { MAX_DELTA_SIZE = 4096 };

static Convolution convolution_take(const Reader *reader, Node scope, int channels, bool biased) {
    int taps = size_read(reader, KEY_TAPS, scope, ROLE_CONVOLUTION, -1);
    View weights = weight_take(reader, scope, ROLE_CONVOLUTION, SHAPE(channels, 1, taps));
    return (Convolution){view_select(weights, 1, 0),
                         biased ? bias_take(reader, weights, SHAPE(channels)) : (View){0}};
}

void short_convolution_read(const Reader *reader, Node scope, Block *block) {
    int64_t hidden = reader->hidden;
    bool biased = part_enabled(reader, KEY_CONVOLUTION_BIAS, linear_has_bias(reader, scope, ROLE_INPUT));
    ShortConvolution *mixer = &block->short_convolution;
    block->kind = BLOCK_SHORT_CONVOLUTION;
    block->name = scope.name;
    mixer->input = linear_take(reader, scope, ROLE_INPUT, SHAPE(3 * hidden, hidden), biased);
    mixer->convolution = convolution_take(reader, scope, reader->hidden, biased);
    mixer->output = linear_take(reader, scope, ROLE_OUTPUT, SHAPE(hidden, hidden), biased);
}

static int delta_size(const Config *config, Key key) {
    int size = config_integer(config, key, REQUIRED);
    if (size > MAX_DELTA_SIZE)
        config_refuse(config, key, text_format("the limit is %d", MAX_DELTA_SIZE));
    return size;
}

void delta_rule_read(const Reader *reader, Node scope, Block *block) {
    const Config *config = &reader->config;
    DeltaRule *rule = &block->delta_rule;
    block->kind = BLOCK_DELTA_RULE;
    block->name = scope.name;
    rule->key_heads = delta_size(config, KEY_DELTA_KEY_HEADS);
    rule->value_heads = delta_size(config, KEY_DELTA_VALUE_HEADS);
    rule->key_dim = delta_size(config, KEY_DELTA_KEY_DIM);
    rule->value_dim = delta_size(config, KEY_DELTA_VALUE_DIM);
    if (rule->value_heads % rule->key_heads)
        config_refuse(config, KEY_DELTA_KEY_HEADS, "it must divide the number of value heads");
    config_choice(config, KEY_ACTIVATION, (const char *const[]){"silu", "swish", NULL});

    int hidden = reader->hidden, heads = rule->value_heads, values = heads * rule->value_dim;
    int channels = 2 * rule->key_heads * rule->key_dim + values;
    rule->qkv = linear_take(reader, scope, ROLE_INPUT, SHAPE(channels, hidden), false);
    rule->gate = linear_take(reader, scope, ROLE_OUTPUT_GATE, SHAPE(values, hidden), false);
    rule->beta = linear_take(reader, scope, ROLE_BETA, SHAPE(heads, hidden), false);
    rule->decay = linear_take(reader, scope, ROLE_DECAY, SHAPE(heads, hidden), false);
    rule->output = linear_take(reader, scope, ROLE_OUTPUT, SHAPE(hidden, values), false);
    rule->convolution = convolution_take(reader, scope, channels, false);
    rule->decay_log = weight_take(reader, scope, ROLE_DECAY_LOG, SHAPE(heads));
    rule->decay_bias = weight_take(reader, scope, ROLE_DECAY_BIAS, SHAPE(heads));
    rule->norm = norm_take(reader, scope, ROLE_OUTPUT_NORM, rule->value_dim);
    rule->norm.gain_plus_one = false; // Even where the family's other norms add one.
}

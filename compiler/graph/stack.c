// Infers a stack: its embedding, and the blocks and norms of each layer.
#include "compiler/graph/stack.h"

#include "compiler/graph/blocks.h"
#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <sleef.h>

enum { MAX_LAYERS = 4096, MAX_BLOCKS = 3 };

static const char *const layer_types[] = {[LAYER_FULL] = "full_attention",
                                          [LAYER_SLIDING] = "sliding_attention",
                                          [LAYER_CONVOLUTION] = "conv",
                                          [LAYER_LINEAR] = "linear_attention"};

const char *layer_type_name(LayerType type) {
    return layer_types[type];
}

static bool slides_by_default(const Reader *reader, int index) {
    const Config *config = &reader->config;
    if (!config_flag(config, KEY_USE_WINDOW, true) || !config_integer(config, KEY_WINDOW, 0))
        return false;
    int period = config_integer(config, KEY_WINDOW_PERIOD, 0);
    bool before_border = index < config_integer(config, KEY_WINDOW_LAYERS, 0);
    return (!period || (index + 1) % period) && before_border == reader->family->windows_first;
}

static LayerType layer_type_read(const Reader *reader, Node layer, int index) {
    const cJSON *listed = config_value(&reader->config, KEY_LAYER_TYPES);
    if (!listed)
        return node_exists(role_scope(layer, ROLE_SHORT_CONVOLUTION)) ? LAYER_CONVOLUTION
               : node_exists(role_scope(layer, ROLE_DELTA_RULE))      ? LAYER_LINEAR
               : slides_by_default(reader, index)                     ? LAYER_SLIDING
                                                                      : LAYER_FULL;
    const char *name = cJSON_IsArray(listed) ? cJSON_GetStringValue(cJSON_GetArrayItem(listed, index)) : NULL;
    for (int type = 0; type < LENGTH_OF(layer_types); type++)
        if (text_equals(name, layer_types[type]))
            return type;
    config_refuse(&reader->config, KEY_LAYER_TYPES,
                  name ? text_format("layer %d is of the type %s, which is not supported", index, name)
                       : text_format("it names no type for layer %d", index));
}

static Block *block_add(const Reader *reader, Layer *layer) {
    Block *block = &layer->blocks[layer->block_count++];
    block->residual_scale = config_number(&reader->config, KEY_RESIDUAL_SCALE, 1);
    return block;
}

static void norms_take(const Reader *reader, Node layer, Role before, Role after, Block *block) {
    if (reader->family->norms != NORMS_AFTER)
        block->pre_norm = norm_take(reader, layer, before, reader->hidden);
    if (reader->family->norms != NORMS_BEFORE)
        block->post_norm = norm_take(reader, layer, after, reader->hidden);
    if (reader->family->layer_epsilon > 0)
        block->pre_norm.epsilon = reader->family->layer_epsilon;
}

static void mixer_read(const Reader *reader, Node scope, const Stack *stack, LayerType type, Layer *layer) {
    Node attention = role_scope(scope, ROLE_ATTENTION);
    if (reader->config.names_only && type == LAYER_FULL && !node_exists(attention))
        return;
    if (stack->bidirectional && type != LAYER_FULL)
        fail("%s: %s is of the type %s, which is not supported in an encoder", reader->config.source,
             scope.name, layer_type_name(type));
    Block *block = block_add(reader, layer);
    if (type == LAYER_CONVOLUTION)
        short_convolution_read(reader, role_scope(scope, ROLE_SHORT_CONVOLUTION), block);
    else if (type == LAYER_LINEAR)
        delta_rule_read(reader, role_scope(scope, ROLE_DELTA_RULE), block);
    else
        attention_read(reader, attention, stack, type, block);
    norms_take(reader, scope, ROLE_MIXER_PRE_NORM, ROLE_MIXER_POST_NORM, block);
}

// The names tell which layers have experts. Where the config tells too, the two must agree.
static void sparsity_check(const Config *config, const Layer *layer, int index) {
    const cJSON *dense_layers = config_value(config, KEY_DENSE_LAYERS), *number;
    if (dense_layers && (!cJSON_IsArray(dense_layers) || cJSON_GetArraySize(dense_layers) > MAX_LAYERS))
        config_refuse(config, KEY_DENSE_LAYERS,
                      text_format("expected a list of at most %d layers", MAX_LAYERS));
    bool listed = false;
    cJSON_ArrayForEach (number, dense_layers)
        listed |= cJSON_GetNumberValue(number) == index;
    const struct {
        Key key;
        bool dense;
    } rules[] = {
        {KEY_DENSE_LAYERS, listed},
        {KEY_SPARSE_STEP, (index + 1) % config_integer(config, KEY_SPARSE_STEP, 1) != 0},
        {KEY_DENSE_FIRST, index < config_integer(config, KEY_DENSE_FIRST, 0)},
        {KEY_HAS_EXPERTS, !config_flag(config, KEY_HAS_EXPERTS, true)},
    };
    const Block *block = &layer->blocks[layer->block_count - 1];
    int deciding = -1;
    for (int i = 0; i < LENGTH_OF(rules); i++)
        if (config_value(config, rules[i].key) && (deciding < 0 || !rules[deciding].dense))
            deciding = i;
    if (deciding >= 0 && rules[deciding].dense != (block->kind == BLOCK_MLP))
        config_refuse(
            config, rules[deciding].key,
            text_format("but %s has %s", block->name, block->kind == BLOCK_MLP ? "no experts" : "experts"));
}

static Layer layer_read(const Reader *reader, Node scope, const Stack *stack, const Stack *encoder,
                        LayerType type) {
    Layer layer = {.name = scope.name, .blocks = NEW_ARRAY(Block, MAX_BLOCKS)};
    bool demanding = !reader->config.names_only;
    mixer_read(reader, scope, stack, type, &layer);
    Node cross = role_scope(scope, ROLE_CROSS_ATTENTION);
    if (encoder && (demanding || node_exists(cross))) {
        Block *block = block_add(reader, &layer);
        cross_attention_read(reader, cross, encoder, block);
        block->pre_norm = norm_take(reader, scope, ROLE_CROSS_PRE_NORM, reader->hidden);
    }
    if (demanding || node_exists(role_scope(scope, ROLE_FEED_FORWARD))) {
        Block *block = block_add(reader, &layer);
        feed_forward_read(reader, scope, block);
        norms_take(reader, scope, ROLE_FEED_FORWARD_PRE_NORM, ROLE_FEED_FORWARD_POST_NORM, block);
        block->output_scale =
            weight_take_if(reader, reader->family->scaled_layers, scope, ROLE_LAYER_SCALE, SHAPE(1));
    }
    return layer;
}

// Layers after the last that predict further tokens are skipped.
static int layers_count(const Reader *reader, Node layers, bool is_decoder) {
    const Config *config = &reader->config;
    int stored = node_item_count(layers);
    while (stored && node_exists(role_scope(node_item(layers, stored - 1), ROLE_PREDICTION_HEAD)))
        scope_skip(reader, node_item(layers, --stored));
    Key key = is_decoder && config_value(config, KEY_DECODER_LAYERS) ? KEY_DECODER_LAYERS : KEY_LAYERS;
    if (config_integer(config, key, stored) != stored)
        config_refuse(config, key,
                      config_integer(config, key, 0) > stored
                          ? text_format("there are no tensors under %s", node_item(layers, stored).name)
                          : text_format("the tensors go on to %s", node_item(layers, stored - 1).name));
    if (stored > MAX_LAYERS || (!stored && !config->names_only))
        fail("%s: has %d layers, and a stack may have from 1 to %d", reader->checkpoint->folder, stored,
             MAX_LAYERS);
    return stored;
}

static void embedding_read(const Reader *reader, StackSource source, Stack *stack) {
    const Config *config = &reader->config;
    stack->hidden = config_integer(config, KEY_HIDDEN, tensor_extent(reader, source.embedding, 1));
    stack->channels = source.is_encoder ? 1 : config_integer(config, KEY_CHANNELS, 1);
    stack->vocabulary =
        config_integer(config, KEY_VOCABULARY, tensor_extent(reader, source.embedding, 0) / stack->channels);
    stack->embedding = tensor_take(reader, source.embedding,
                                   SHAPE((int64_t)stack->channels * stack->vocabulary, stack->hidden));
    stack->embedding_scale = config_number(
        config, KEY_EMBEDDING_SCALE, reader->family->scaled_embedding ? Sleef_sqrt_u05(stack->hidden) : 1);
}

// A second table is added where dense layers start to follow those with experts.
static void learned_positions_take(const Reader *reader, Node scope, Stack *stack) {
    Shape shape = SHAPE(stack->context, stack->hidden);
    stack->layers[0].positions = weight_take(reader, scope, ROLE_POSITIONS, shape);
    for (Layer *layer = stack->layers + 1; layer < stack->layers + stack->layer_count; layer++)
        if (layer->block_count && layer->blocks[layer->block_count - 1].kind == BLOCK_MLP) {
            layer->positions = weight_take(reader, scope, ROLE_EXTRA_POSITIONS, shape);
            return;
        }
}

Stack stack_read(Reader reader, StackSource source) {
    const Family *family = reader.family;
    config_check_options(&reader.config);
    Stack stack = {.name = source.is_encoder ? "encoder" : "decoder", .bidirectional = source.is_encoder};
    embedding_read(&reader, source, &stack);
    reader.hidden = stack.hidden;
    stack.context = config_integer(&reader.config, KEY_CONTEXT, REQUIRED);

    Node layers = role_scope(source.scope, ROLE_LAYERS);
    int count = layers_count(&reader, layers, source.encoder);
    stack.layers = NEW_ARRAY(Layer, count + 1);
    for (int index = 0; index < count; index++, stack.layer_count++) {
        Node scope = node_item(layers, index);
        Reader in_layer = reader;
        in_layer.config = config_enter_layer(&reader.config, index);
        LayerType type = layer_type_read(&in_layer, scope, index);
        if (type == LAYER_SLIDING && family->last_layer_global && index == count - 1)
            type = LAYER_FULL;
        stack.layers[index] = layer_read(&in_layer, scope, &stack, source.encoder, type);
        if (!reader.config.names_only)
            sparsity_check(&in_layer.config, &stack.layers[index], index);
    }
    if (family->positions == POSITIONS_LEARNED || reader.config.names_only)
        learned_positions_take(&reader, source.scope, &stack);
    if (family->norms != NORMS_AFTER)
        stack.final_norm = norm_take(&reader, source.scope, ROLE_FINAL_NORM, stack.hidden);
    return stack;
}

// Infers what lies around the layers: which stacks there are, shared embeddings, the head and the spout.
#include "compiler/graph/model.h"

#include "compiler/checkpoint/tensor.h"
#include "compiler/graph/linear.h"
#include "compiler/graph/stack.h"
#include "compiler/support/memory.h"

#include <sleef.h>

enum { SPOUT_STEPS = 9, SPOUT_ITEMS_PER_STEP = 2 }; // Each tanh has a number too.

static bool head_is_tied(const Reader *reader) {
    return config_flag(&reader->config, KEY_TIED_HEAD, reader->config.names_only);
}

static bool is_copy(const Reader *reader, const Tensor *tensor, const Tensor *other) {
    return !reader->config.names_only && tensor_is_copy(tensor, other);
}

// Of tied tensors, a checkpoint may keep any one, or all.
static const Tensor *embedding_find(const Reader *reader, Node body, Node stack) {
    const Tensor *own = weight_find(reader, stack, ROLE_EMBEDDING);
    const Tensor *head = weight_find(reader, node_root(reader->checkpoint), ROLE_HEAD);
    const Tensor *others[] = {weight_find(reader, body, ROLE_SHARED_EMBEDDING),
                              weight_find(reader, role_scope(body, ROLE_ENCODER), ROLE_EMBEDDING),
                              weight_find(reader, role_scope(body, ROLE_DECODER), ROLE_EMBEDDING),
                              !own && head_is_tied(reader) ? head : NULL};
    for (int i = 0; i < LENGTH_OF(others) && !reader->family->separate_embeddings; i++)
        if (others[i] && (!own || is_copy(reader, own, others[i])))
            return others[i];
    return weight_require(reader, stack, ROLE_EMBEDDING);
}

static void stacks_read(Reader *reader, Node body, Graph *graph) {
    Node encoder = role_scope(body, ROLE_ENCODER);
    Node decoder = node_exists(encoder) ? role_scope(body, ROLE_DECODER) : body;
    StackSource source = {decoder, .embedding = embedding_find(reader, body, decoder)};
    graph->stacks = NEW_ARRAY(Stack, 2);
    if (node_exists(encoder)) {
        Reader in_encoder = *reader;
        in_encoder.config = config_enter(&reader->config, KEY_ENCODER_CONFIG);
        graph->stacks[graph->stack_count++] = stack_read(
            in_encoder, (StackSource){encoder, embedding_find(reader, body, encoder), .is_encoder = true});
        source.encoder = &graph->stacks[0];
        reader->config = config_enter(&reader->config, KEY_DECODER_CONFIG);
    }
    graph->stacks[graph->stack_count] = stack_read(*reader, source);
    reader->hidden = graph->stacks[graph->stack_count++].hidden;
    const Tensor *left[] = {weight_find(reader, body, ROLE_SHARED_EMBEDDING),
                            weight_find(reader, encoder, ROLE_EMBEDDING),
                            weight_find(reader, decoder, ROLE_EMBEDDING)};
    for (int i = 0; i < LENGTH_OF(left); i++)
        if (left[i] &&
            (reader->config.names_only || is_copy(reader, left[i], graph->stacks[0].embedding.tensor)))
            tensor_skip(reader, left[i]);
}

static View token_bias_take(const Reader *reader, Node root, int tokens) {
    const Tensor *tensor = weight_find(reader, root, ROLE_TOKEN_BIAS);
    if (tensor && tensor->rank == 2)
        return view_select(weight_take(reader, root, ROLE_TOKEN_BIAS, SHAPE(1, tokens)), 0, 0);
    return weight_take(reader, root, ROLE_TOKEN_BIAS, SHAPE(tokens));
}

// A tied head that is stored again is skipped, unless it differs: then it is used, as transformers 5 does.
static Head head_read(const Reader *reader, Node body, const Stack *decoder) {
    const Config *config = &reader->config;
    Node root = node_root(reader->checkpoint);
    int hidden = reader->hidden, tokens = decoder->channels * decoder->vocabulary;
    const Tensor *stored = weight_find(reader, root, ROLE_HEAD);
    bool tied = head_is_tied(reader);
    View table = decoder->embedding, bias = {0};
    if (tied && (!stored || is_copy(reader, stored, table.tensor)))
        tensor_skip(reader, stored);
    else
        table = weight_take(reader, root, ROLE_HEAD, SHAPE(tokens, hidden));

    Head head = {.scale = 1 / config_number(config, KEY_LOGIT_DIVISOR, 1),
                 .softcap = config_number(config, KEY_LOGIT_SOFTCAP, 0)};
    if (config_flag(config, KEY_SCALED_HEAD, tied && reader->family->scaled_tied_head))
        head.scale /= Sleef_sqrt_u05(hidden);
    if (reader->family->head_transform || config->names_only) {
        head.transform = linear_take(reader, body, ROLE_HEAD_TRANSFORM, SHAPE(hidden, hidden), true);
        head.activation = ACT_SILU;
        bias = token_bias_take(reader, root, tokens);
    }
    head.logits = linear_of(reader, table, bias);
    return head;
}

static Spout spout_read(const Reader *reader, Node body, const Stack *decoder) {
    Node scope = role_scope(body, ROLE_SPOUT);
    int width = config_integer(&reader->config, KEY_SPOUT_WIDTH,
                               reader->config.names_only && node_exists(scope) ? UNKNOWN_SIZE : 0);
    if (!width)
        return (Spout){0};
    Spout spout = {NEW_ARRAY(Linear, SPOUT_STEPS), SPOUT_STEPS};
    for (int i = 0; i < decoder->layer_count && !reader->config.names_only; i++) {
        const Block *block = decoder->layers[i].blocks;
        if (block->kind != BLOCK_ATTENTION || block->attention.latent.rank ||
            block->attention.key.outputs != reader->hidden)
            config_refuse(&reader->config, KEY_SPOUT_WIDTH,
                          "a spout needs plain attention, as wide as the model, in every layer");
    }
    int64_t cached = (int64_t)decoder->layer_count * 2 * reader->hidden;
    for (int step = 0; step < SPOUT_STEPS; step++)
        spout.steps[step] = linear_take(reader, node_item(scope, SPOUT_ITEMS_PER_STEP * step), ROLE_WEIGHT,
                                        SHAPE(step == SPOUT_STEPS - 1 ? cached : width, width), false);
    return spout;
}

static void extras_skip(const Reader *reader) {
    Node root = node_root(reader->checkpoint), model = node_child(root, "model");
    for (const char *const *spelling = role_spellings(ROLE_NOT_FOR_TEXT); *spelling; spelling++) {
        scope_skip(reader, node_child(root, *spelling));
        scope_skip(reader, node_child(model, *spelling));
    }
    for (int i = 0; i < root.below_count; i++)
        if (reader->ledger->uses[i] == TENSOR_UNUSED &&
            (role_is_buffer(root.below[i].name) || view_elements(view_of(&root.below[i])) == 0))
            tensor_skip(reader, &root.below[i]);
}

Graph *model_read(Reader reader) {
    Graph *graph = NEW(Graph);
    Node root = node_root(reader.checkpoint), body = role_scope(root, ROLE_BODY);
    if (!node_exists(body))
        body = root;
    stacks_read(&reader, body, graph);
    const Stack *decoder = &graph->stacks[graph->stack_count - 1];
    graph->head = head_read(&reader, body, decoder);
    graph->spout = spout_read(&reader, body, decoder);
    graph->prefix_attention = reader.family->prefix_attention;
    graph->prompt_format = reader.family->prompt_format;
    extras_skip(&reader);
    return graph;
}

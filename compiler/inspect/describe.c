// Puts the graph's parts into words, for every format that `inspect` prints.
#include "compiler/inspect/describe.h"

#include "compiler/support/memory.h"
#include "compiler/support/text.h"

static const char *const activation_names[] = {
    [ACT_NONE] = "linear",
    [ACT_SILU] = "SiLU",
    [ACT_RELU] = "ReLU",
    [ACT_GELU] = "GELU",
    [ACT_GELU_TANH] = "tanh GELU",
    [ACT_TANH] = "tanh",
    [ACT_CLAMPED_SWIGLU] = "clamped SiLU",
};

static void phrase_add(const char **list, bool applies, const char *phrase) {
    if (applies)
        *list = **list ? text_format("%s, %s", *list, phrase) : phrase;
}

static const char *storage_of(const Linear *linear) {
    return dtype_name(linear->matrices[0].tensor->dtype);
}

static const char *router_describe(const Router *router) {
    const char *text = text_format("top %d of %d by %s", router->top_k, router->logits.outputs,
                                   router->scoring == SCORING_SOFTMAX ? "softmax" : "sigmoid");
    phrase_add(&text, router->groups, text_format("in %d of %d groups", router->top_groups, router->groups));
    phrase_add(&text, router->selection_bias.tensor, "selection bias");
    phrase_add(&text, router->renormalise, "renormalised");
    return text;
}

static const char *mlp_describe(const Mlp *mlp) {
    return text_format("width %d, %s%s%s, %s", mlp->down.inputs,
                       mlp->gate.count || mlp->interleaved ? "gated " : "", activation_names[mlp->activation],
                       mlp->up.biases ? ", biases" : "", storage_of(&mlp->up));
}

static const char *experts_describe(const FeedForward *block) {
    const char *text = text_format("%s, %s", router_describe(&block->router), mlp_describe(&block->experts));
    phrase_add(&text, block->dense.up.count,
               text_format("%sshared expert of width %d", block->dense_gate.count ? "gated " : "",
                           block->dense.down.inputs));
    phrase_add(&text, block->bypass.count, "bypass");
    return text;
}

static const char *attention_describe(const Attention *attention) {
    const char *text = attention->router.top_k ? router_describe(&attention->router) : "";
    phrase_add(&text, true, text_format("%d heads of %d", attention->heads, attention->head_dim));
    phrase_add(&text, attention->latent.rank, text_format("latent of %d", attention->latent.rank));
    phrase_add(&text, !attention->latent.rank, text_format("%d KV", attention->kv_heads));
    phrase_add(&text, attention->window, text_format("window %d", attention->window));
    phrase_add(&text, attention->rope.pairs, text_format("RoPE on %d", 2 * attention->rope.pairs));
    phrase_add(&text, attention->position_bias.buckets, "position bias");
    phrase_add(&text, attention->key.biases, "biases");
    phrase_add(&text, attention->query_norm.kind, "QK norms");
    phrase_add(&text, attention->clip > 0, "clipped");
    phrase_add(&text, attention->gated, "gated");
    phrase_add(&text, attention->sinks.tensor, "sinks");
    phrase_add(&text, true, storage_of(&attention->query));
    return text;
}

const char *block_describe(const Block *block, bool sized) {
    const DeltaRule *rule = &block->delta_rule;
    if (!sized)
        return "";
    switch (block->kind) {
    case BLOCK_MLP:
        return mlp_describe(&block->feed_forward.dense);
    case BLOCK_EXPERTS:
        return experts_describe(&block->feed_forward);
    case BLOCK_SHORT_CONVOLUTION:
        return text_format("%d taps, %s", (int)block->short_convolution.convolution.weights.shape[1],
                           storage_of(&block->short_convolution.input));
    case BLOCK_DELTA_RULE:
        return text_format("%d key heads of %d, %d value heads of %d, %d taps, %s", rule->key_heads,
                           rule->key_dim, rule->value_heads, rule->value_dim,
                           (int)rule->convolution.weights.shape[1], storage_of(&rule->qkv));
    default:
        return attention_describe(&block->attention);
    }
}

static const char *layer_describe(const Layer *layer, bool sized) {
    const char *text = "";
    for (const Block *block = layer->blocks; block < layer->blocks + layer->block_count; block++)
        text = text_format("%s%s: %s\n", text, block_kind_name(block->kind), block_describe(block, sized));
    return text;
}

// Takes every layer from `first` on that is described like it out of `descriptions`.
static LayerGroup group_collect(const Stack *stack, const char **descriptions, int first) {
    LayerGroup group = {"", &stack->layers[first], 0};
    const char *description = descriptions[first];
    for (int start = first; start < stack->layer_count; start++) {
        int end = start;
        while (end < stack->layer_count && text_equals(descriptions[end], description))
            descriptions[end++] = NULL;
        if (end == start)
            continue;
        phrase_add(&group.numbers, true,
                   end - start > 1 ? text_format("%d-%d", start, end - 1) : text_format("%d", start));
        group.count += end - start;
        start = end;
    }
    return group;
}

LayerGroup *layers_group(const Stack *stack, bool sized, int *count) {
    const char **descriptions = NEW_ARRAY(const char *, stack->layer_count);
    LayerGroup *groups = NEW_ARRAY(LayerGroup, stack->layer_count);
    for (int i = 0; i < stack->layer_count; i++)
        descriptions[i] = layer_describe(&stack->layers[i], sized);
    *count = 0;
    for (int i = 0; i < stack->layer_count; i++)
        if (descriptions[i])
            groups[(*count)++] = group_collect(stack, descriptions, i);
    return groups;
}

const char *embedding_describe(const Stack *stack) {
    const char *text = text_format("%d tokens", stack->vocabulary);
    phrase_add(&text, stack->channels > 1, text_format("%d channels", stack->channels));
    phrase_add(&text, stack->layers[0].positions.tensor, "learned positions");
    phrase_add(&text, true, dtype_name(stack->embedding.tensor->dtype));
    return text;
}

const char *head_describe(const Graph *graph) {
    const Head *head = &graph->head;
    const char *text = text_format("%d logits", head->logits.outputs);
    phrase_add(&text, head->transform.count, "after a linear step");
    phrase_add(&text,
               head->logits.matrices[0].tensor == graph->stacks[graph->stack_count - 1].embedding.tensor,
               "tied to the embedding");
    phrase_add(&text, head->softcap > 0, text_format("capped at %g", head->softcap));
    phrase_add(&text, true, storage_of(&head->logits));
    return text;
}

static const char *thousands_describe(uint64_t number, const char *const units[5]) {
    double value = (double)number;
    int unit = 0;
    for (; unit < 4 && value >= 999.5; unit++)
        value /= 1000;
    return text_format("%.3g%s", value, units[unit]);
}

const char *count_describe(uint64_t count) {
    return thousands_describe(count,
                              (const char *const[]){"", " thousand", " million", " billion", " trillion"});
}

const char *bytes_describe(uint64_t bytes) {
    return thousands_describe(bytes, (const char *const[]){" bytes", " kB", " MB", " GB", " TB"});
}

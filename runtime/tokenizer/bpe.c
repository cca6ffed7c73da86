// Byte-pair encoding: a word starts as characters, and the leftmost pair of lowest rank merges until none
// can.
#include "runtime/tokenizer/characters.h"
#include "runtime/tokenizer/encoder.h"

#include <string.h>

enum { SHORT_RUN = 24, NO_RANK = 0, NO_SYMBOL = -1 };

typedef struct {
    int32_t id;
    uint32_t rank; // Of its merge with the next symbol.
    int32_t previous, next;
} Symbol;

// The symbols of a word, since the last place that no merge can cross.
typedef struct {
    MoeEncoder *encoder;
    const MoeMerges *merges;
    Symbol *symbols;
    int32_t count;
} Run;

// A binary min-heap of merges: the rank in the high half, the left symbol in the low.
typedef struct {
    uint64_t *entries;
    size_t count;
} Queue;

static void queue_push(Queue *queue, const Symbol *symbols, int32_t left) {
    if (left == NO_SYMBOL || symbols[left].rank == NO_RANK)
        return;
    uint64_t entry = (uint64_t)symbols[left].rank << 32 | (uint32_t)left;
    size_t at = queue->count++;
    for (; at && queue->entries[(at - 1) / 2] > entry; at = (at - 1) / 2)
        queue->entries[at] = queue->entries[(at - 1) / 2];
    queue->entries[at] = entry;
}

static uint64_t queue_pop(Queue *queue) {
    uint64_t *entries = queue->entries, top = entries[0], last = entries[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += entries[child + 1] < entries[child];
        if (last <= entries[child])
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return top;
}

static void symbol_rank(const Run *run, int32_t left) {
    Symbol *symbol = &run->symbols[left];
    symbol->rank = symbol->next == run->count
                       ? NO_RANK
                       : moe_merges_rank(run->merges, symbol->id, run->symbols[symbol->next].id);
}

static void symbol_merge(const Run *run, int32_t left) {
    Symbol *symbol = &run->symbols[left], *right = &run->symbols[symbol->next];
    symbol->id = (int32_t)run->merges->results[symbol->rank];
    symbol->next = right->next;
    right->rank = NO_RANK;
    if (symbol->next < run->count)
        run->symbols[symbol->next].previous = left;
    symbol_rank(run, left);
    if (symbol->previous != NO_SYMBOL)
        symbol_rank(run, symbol->previous);
}

static void run_merge_by_scanning(const Run *run) {
    for (;;) {
        uint64_t best = UINT64_MAX;
        for (int32_t i = 0; i < run->count; i++) {
            uint64_t entry =
                (uint64_t)(run->symbols[i].rank - 1) << 32 | (uint32_t)i; // No rank wraps to last.
            best = entry < best ? entry : best;
        }
        if (best >> 32 == UINT32_MAX)
            return;
        symbol_merge(run, (int32_t)best);
    }
}

static void run_merge_by_queue(const Run *run) {
    // A merge takes one entry out and puts at most two in.
    Queue queue = {moe_encoder_reserve(run->encoder, &run->encoder->queue, 2 * sizeof(uint64_t) * run->count),
                   0};
    for (int32_t i = 0; queue.entries && i < run->count; i++)
        queue_push(&queue, run->symbols, i);
    while (queue.count) {
        uint64_t entry = queue_pop(&queue);
        int32_t left = (int32_t)entry;
        if (run->symbols[left].rank != entry >> 32)
            continue;
        symbol_merge(run, left);
        queue_push(&queue, run->symbols, run->symbols[left].previous);
        queue_push(&queue, run->symbols, left);
    }
}

static void run_emit(Run *run) {
    for (int32_t i = 0; i < run->count; i++)
        symbol_rank(run, i);
    if (run->count <= SHORT_RUN)
        run_merge_by_scanning(run);
    else
        run_merge_by_queue(run);
    for (int32_t i = 0; i < run->count; i = run->symbols[i].next)
        moe_encoder_emit(run->encoder, run->symbols[i].id);
    run->count = 0;
}

static void run_append(Run *run, int32_t id) {
    if (id < 0)
        return;
    run->symbols[run->count] = (Symbol){id, NO_RANK, run->count - 1, run->count + 1};
    run->count++;
}

// An unknown token is held back, so that the next may fuse with it. Returns the one now held, or -1.
static int32_t run_append_missing(Run *run, MoeTextSpan character, int32_t held) {
    const MoeTokenizer *tables = run->encoder->tables;
    if (moe_fallback_covers(tables, character)) {
        for (const char *at = character.start; at < character.end; at++)
            run_append(run, moe_fallback_id(tables, *at));
        return held;
    }
    if (!tables->fuse_unknown)
        run_append(run, held);
    return tables->unknown;
}

void moe_word_bpe(MoeEncoder *encoder, MoeTextSpan word) {
    const MoeTokenizer *tables = encoder->tables;
    int32_t whole =
        tables->ignore_merges ? moe_trie_find(&tables->vocabulary, word.start, moe_span_length(word)) : -1;
    if (whole >= 0) {
        moe_encoder_emit(encoder, whole);
        return;
    }
    Run run = {.encoder = encoder, .merges = &tables->merges};
    int32_t held = -1;
    bool follows_token = false;
    for (const char *at = word.start, *end; at < word.end; at = end) {
        end = at + (tables->byte_level ? 1 : moe_utf8_width(*at));
        size_t room =
            (run.count + sizeof(int32_t) + 1) * sizeof(Symbol); // A character's bytes, and one held.
        if ((!run.symbols || room > encoder->items.capacity) &&
            !(run.symbols = moe_encoder_reserve(encoder, &encoder->items, room)))
            return;
        int32_t id = moe_trie_find(&tables->vocabulary, at, end - at);
        if (id < 0) {
            held = run_append_missing(&run, (MoeTextSpan){at, end, false}, held);
        } else {
            if (follows_token && !moe_merges_join(run.merges, at[-1], *at))
                run_emit(&run);
            run_append(&run, held);
            run_append(&run, id);
            held = -1;
        }
        follows_token = id >= 0;
    }
    run_append(&run, held);
    run_emit(&run);
}

// Keeps computed sequences, so that a later prompt that starts in the same way costs only its new tokens.
#include "runtime/generate/prefix_cache.h"

#include "runtime/base/array.h"

// How many tokens two keys start with together, or -1 if their conditions differ.
static int keys_share(const MoePrefixKey *key, const MoePrefixKey *other) {
    if (memcmp(key->conditions, other->conditions, sizeof key->conditions) != 0)
        return -1;
    int shared = 0;
    while (shared < key->tokens.count && shared < other->tokens.count &&
           key->tokens.ids[shared] == other->tokens.ids[shared])
        shared++;
    return shared;
}

// A fork without the last `dropped` positions, or NULL.
static MoeSequence *sequence_shorten(const MoeSequence *sequence, int dropped) {
    MoeSequence *fork = NULL;
    if (moe_sequence_fork(sequence, &fork, NULL))
        return NULL;
    if (moe_sequence_truncate(fork, moe_sequence_length(fork) - dropped, NULL)) {
        moe_sequence_free(fork);
        return NULL;
    }
    return fork;
}

static MoePrefixEntry entry_take(MoePrefixCache *cache, int index) {
    MoePrefixEntry entry = cache->entries[index];
    for (cache->count--; index < cache->count; index++)
        cache->entries[index] = cache->entries[index + 1];
    cache->bytes -= entry.bytes;
    return entry;
}

static void entry_append(MoePrefixCache *cache, MoePrefixEntry entry) {
    cache->entries[cache->count++] = entry;
    cache->bytes += entry.bytes;
}

static void entry_free(MoePrefixEntry entry) {
    moe_sequence_free(entry.sequence);
    free((void *)entry.key.tokens.ids);
}

// A longer sequence serves for a shorter one, unless cutting it back would mean recomputing.
static bool entry_replaces(const MoePrefixEntry *longer, const MoePrefixEntry *shorter) {
    if (keys_share(&longer->key, &shorter->key) != shorter->key.tokens.count)
        return false;
    MoeSequence *cut =
        sequence_shorten(longer->sequence, longer->key.tokens.count - shorter->key.tokens.count);
    bool replaces = cut && moe_sequence_backlog(cut) <= moe_sequence_backlog(shorter->sequence);
    moe_sequence_free(cut);
    return replaces;
}

void moe_prefix_cache_store(MoePrefixCache *cache, const MoePrefixKey *key, const MoeSequence *sequence) {
    MoePrefixEntry entry = {.key = *key, .bytes = moe_sequence_bytes(sequence)};
    if (entry.bytes > cache->limit)
        return;
    entry.key.tokens.ids = moe_array_copy(key->tokens.ids, key->tokens.count, sizeof(int32_t));
    entry.sequence = sequence_shorten(sequence, 0);
    if (!entry.key.tokens.ids || !entry.sequence) {
        entry_free(entry);
        return;
    }
    for (int index = cache->count - 1; index >= 0; index--)
        if (entry_replaces(&entry, &cache->entries[index]))
            entry_free(entry_take(cache, index));
    while (cache->count > 0 &&
           (cache->count == MOE_PREFIX_CACHE_ENTRIES || cache->bytes > cache->limit - entry.bytes))
        entry_free(entry_take(cache, 0));
    entry_append(cache, entry);
}

MoeSequence *moe_prefix_cache_find(MoePrefixCache *cache, const MoePrefixKey *key, int least, int *reused) {
    MoeSequence *best = NULL;
    int best_index = 0, best_saved = -1;
    for (int index = cache->count - 1; index >= 0; index--) {
        const MoePrefixEntry *entry = &cache->entries[index];
        int shared = keys_share(key, &entry->key);
        if (shared < least || shared <= best_saved)
            continue;
        MoeSequence *cut = sequence_shorten(entry->sequence, entry->key.tokens.count - shared);
        // What would be recomputed is left to the caller, who feeds it in chunks.
        int saved = shared - moe_sequence_backlog(cut);
        if (!cut || saved < least || saved <= best_saved ||
            moe_sequence_truncate(cut, moe_sequence_length(cut) - moe_sequence_backlog(cut), NULL)) {
            moe_sequence_free(cut);
            continue;
        }
        moe_sequence_free(best);
        best = cut;
        best_index = index;
        *reused = best_saved = saved;
    }
    if (best)
        entry_append(cache, entry_take(cache, best_index));
    return best;
}

void moe_prefix_cache_clear(MoePrefixCache *cache) {
    for (int index = 0; index < cache->count; index++)
        entry_free(cache->entries[index]);
    cache->count = 0;
    cache->bytes = 0;
}

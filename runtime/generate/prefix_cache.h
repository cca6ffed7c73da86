// Keeps computed sequences, so that a later prompt that starts in the same way costs only its new tokens.
#pragma once

#include "runtime/generate/generation.h"

enum { MOE_PREFIX_CACHE_ENTRIES = 64 };

// A sequence's tokens, and all else that has shaped its state.
typedef struct {
    uint64_t conditions[2]; // A hash of the encoder's tokens, the spout and the prefix.
    MoeTokenList tokens;
} MoePrefixKey;

typedef struct {
    MoePrefixKey key;
    MoeSequence *sequence;
    size_t bytes;
} MoePrefixEntry;

typedef struct {
    MoePrefixEntry entries[MOE_PREFIX_CACHE_ENTRIES]; // The least recently used comes first.
    int count;
    size_t bytes, limit;
} MoePrefixCache;

// Saves a fork of a sequence that has read exactly the key's tokens, if memory and the limit allow.
void moe_prefix_cache_store(MoePrefixCache *cache, const MoePrefixKey *key, const MoeSequence *sequence);

// A new sequence that has read the first `*reused` tokens of the key, `least` or more; or NULL.
MoeSequence *moe_prefix_cache_find(MoePrefixCache *cache, const MoePrefixKey *key, int least, int *reused);

void moe_prefix_cache_clear(MoePrefixCache *cache);

// Strings, keys and merges, packed into the runtime's tables.
#include "compiler/tokenizer/packing.h"

#include "compiler/support/fail.h"
#include "compiler/support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { TABLE_BYTES_LIMIT = 64 << 20 };

void keys_add(Keys *keys, MoePiece text, int value) {
    if (text.length)
        APPEND(keys->items, keys->count, (Key){text, value});
}

static size_t shared_length(MoePiece text, MoePiece other) {
    size_t length = 0;
    while (length < text.length && length < other.length && text.bytes[length] == other.bytes[length])
        length++;
    return length;
}

static int byte_at(const Key *key, size_t offset) {
    return offset < key->text.length ? (uint8_t)key->text.bytes[offset] : -1;
}

static int key_compare(const void *one, const void *other) {
    const Key *a = one, *b = other;
    size_t shared = shared_length(a->text, b->text);
    int order = byte_at(a, shared) - byte_at(b, shared);
    return order ? order : a->value - b->value;
}

static size_t size_checked(size_t size) {
    if (size > TABLE_BYTES_LIMIT)
        fail("the tokenizer has %zu bytes of text in one table, and the limit is %d", size,
             TABLE_BYTES_LIMIT);
    return size;
}

// The sorted keys that pass through a node, and how many bytes they share there.
typedef struct {
    int start, end, depth;
} Branch;

static size_t node_count(const Keys *keys) {
    size_t count = 256;
    for (int i = 0; i < keys->count; i++) {
        size_t shared = i ? shared_length(keys->items[i - 1].text, keys->items[i].text) : 0;
        count += keys->items[i].text.length - (shared ? shared : 1);
    }
    return size_checked(count);
}

// Takes from the branch the keys whose next byte is this one.
static Branch branch_take(Branch *branch, const Key *keys, int byte) {
    Branch taken = {branch->start, branch->start, branch->depth + 1};
    while (taken.end < branch->end && byte_at(&keys[taken.end], branch->depth) == byte)
        taken.end++;
    branch->start = taken.end;
    return taken;
}

MoePackedTrie trie_pack(Keys *keys) {
    if (!keys->count)
        return (MoePackedTrie){0};
    qsort(keys->items, keys->count, sizeof *keys->items, key_compare);
    size_t count = node_count(keys);
    char *labels = NEW_ARRAY(char, count);
    uint32_t *children = NEW_ARRAY(uint32_t, count + 1), *values = NEW_ARRAY(uint32_t, count), made = 0;
    Branch *branches = NEW_ARRAY(Branch, count), root = {0, keys->count, 0};
    for (; made < 256; made++)
        branches[made] = branch_take(&root, keys->items, (int)made);
    for (size_t node = 0; node < count; node++) {
        Branch *branch = &branches[node], ended = branch_take(branch, keys->items, -1);
        if (ended.start < ended.end)
            values[node] = keys->items[ended.end - 1].value + 1;
        for (children[node] = made; branch->start < branch->end; made++) {
            int label = byte_at(&keys->items[branch->start], branch->depth);
            labels[made] = (char)label;
            branches[made] = branch_take(branch, keys->items, label);
        }
    }
    children[count] = made;
    return (MoePackedTrie){labels, children, values, made};
}

MoeStrings strings_pack(const MoePiece *pieces, int count) {
    uint32_t *starts = NEW_ARRAY(uint32_t, count + 1);
    for (int i = 0; i < count; i++)
        starts[i + 1] = size_checked(starts[i] + pieces[i].length);
    char *bytes = NEW_ARRAY(char, starts[count]);
    for (int i = 0; i < count; i++)
        memcpy(bytes + starts[i], pieces[i].bytes, pieces[i].length);
    return (MoeStrings){bytes, starts, count};
}

void halves_write(uint32_t *halves, size_t index, uint64_t value) {
    halves[2 * index] = (uint32_t)value;
    halves[2 * index + 1] = value >> 32;
}

Merges merges_create(int capacity) {
    uint32_t slot_count = capacity + capacity / 2 + 1;
    Merges merges = {.slots = NEW_ARRAY(uint32_t, 2 * slot_count),
                     .results = NEW_ARRAY(uint32_t, capacity + 1),
                     .joins = NEW_ARRAY(uint32_t, MOE_JOIN_WORDS)};
    merges.table = (MoeMerges){merges.slots, merges.results, merges.joins, slot_count, .rank_count = 1};
    return merges;
}

void merges_add(Merges *merges, int left, int right, int result) {
    uint64_t pair = moe_merge_pair(left, right);
    uint32_t rank = merges->table.rank_count++;
    halves_write(merges->slots, moe_merges_slot(&merges->table, pair), pair << MOE_RANK_BITS | rank);
    merges->results[rank] = result;
}

void merges_add_join(Merges *merges, uint8_t left, uint8_t right) {
    merges->joins[left * 8 + right / 32] |= 1U << right % 32;
}

// The compiler's memory: zeroed, never null, and kept until exit.
#include "compiler/support/memory.h"

#include "compiler/support/fail.h"

#include <stdlib.h>
#include <string.h>

typedef struct Allocation {
    struct Allocation *previous;
    _Alignas(max_align_t) char bytes[];
} Allocation;

static Allocation *newest;

void *allocate(size_t count, size_t size) {
    size_t bytes = 0;
    Allocation *allocation = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) &&
        !__builtin_add_overflow(bytes, sizeof *allocation, &bytes))
        allocation = calloc(1, bytes);
    if (!allocation)
        fail("out of memory, asking for %zu items of %zu bytes", count, size);
    allocation->previous = newest;
    newest = allocation;
    return allocation->bytes;
}

void *array_grow(void *items, size_t count, size_t size) {
    // The capacity is the next power of two, so it need not be stored.
    if (count & (count - 1))
        return items;
    void *larger = allocate(count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void memory_release(void) {
    while (newest) {
        Allocation *previous = newest->previous;
        free(newest);
        newest = previous;
    }
}

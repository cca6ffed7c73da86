// Makes allocations fail on demand, in a program that checked_program_build in common.sh has linked.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

// The linker's --wrap sends the runtime's allocations here. The one that counts this down to 0 fails.
static long allocations_left;

static bool allocation_fails(void) {
    bool fails = allocations_left && !--allocations_left;
    errno = fails ? ENOMEM : errno;
    return fails;
}

#define WRAP(name, parameters, arguments)                           \
    void *__real_##name parameters;                                 \
    void *__wrap_##name parameters {                                \
        return allocation_fails() ? NULL : __real_##name arguments; \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))

// Runs a part of the compiler as a fuzz target: a refusal is a good end, and all memory is then freed.
#pragma once

#include "compiler/support/fail.h"
#include "compiler/support/memory.h"

#include <stdint.h>

static inline int trapped_run(void (*target)(const uint8_t *, size_t), const uint8_t *bytes, size_t length) {
    jmp_buf trap;
    fail_trap(&trap);
    if (!setjmp(trap))
        target(bytes, length);
    fail_trap(NULL);
    memory_release();
    return 0;
}

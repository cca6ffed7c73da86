// Asserts that the compiler refuses something, and with what words.
#pragma once

#include "compiler/support/fail.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_refused(call, words)                                       \
    do {                                                                  \
        jmp_buf trap;                                                     \
        fail_trap(&trap);                                                 \
        if (!setjmp(trap)) {                                              \
            (void)(call);                                                 \
            fail_trap(NULL);                                              \
            fail_msg("accepted, but expected a refusal with: %s", words); \
        }                                                                 \
        fail_trap(NULL);                                                  \
        if (!strstr(fail_message(), words))                               \
            fail_msg("expected \"%s\" in: %s", words, fail_message());    \
    } while (0)

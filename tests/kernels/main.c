// Runs the kernel tests of one tier, if this CPU has it. This file alone is built without the tier's flags.
#include "tests/kernels/checks.h"

#include <string.h>

enum { SKIPPED = 77 };

int main(void) {
#ifdef __x86_64__
    if (strcmp(TIER, "avx512") == 0 ? !__builtin_cpu_supports("avx512bf16") : !__builtin_cpu_supports("avx2"))
        return SKIPPED;
#endif
    return functions_tests() + product_tests() != 0;
}

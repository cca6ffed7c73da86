// The packer's inner loops are also compiled for AVX2. Both versions give the same bytes.
#pragma once

#if defined(__x86_64__) && !__has_feature(thread_sanitizer)
#define WITH_AVX2_CLONE __attribute__((target_clones("avx2", "default")))
#else
#define WITH_AVX2_CLONE
#endif

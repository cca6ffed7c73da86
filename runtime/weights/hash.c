// Hashes of a weight file, which moecc records and the program checks.
#include "runtime/weights/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

// A fine-tuned model has the same header as its base, so the fingerprint also samples the weights.
enum { SAMPLES = 16, SAMPLE_BYTES = 32 << 10, BUFFER_BYTES = 256 << 10 };

typedef struct {
    uint64_t offset, bytes;
} Span;

static bool span_hash(XXH3_state_t *state, char *buffer, int descriptor, Span span) {
    for (uint64_t done = 0; done < span.bytes;) {
        errno = ENODATA; // For a file that ends early.
        ssize_t got =
            pread(descriptor, buffer, MIN(span.bytes - done, BUFFER_BYTES), (off_t)(span.offset + done));
        if (got <= 0)
            return false;
        XXH3_64bits_update(state, buffer, (size_t)got);
        done += (uint64_t)got;
    }
    return true;
}

static bool spans_hash(int descriptor, const Span *spans, int count, uint64_t *hash) {
    XXH3_state_t *state = XXH3_createState();
    char *buffer = malloc(BUFFER_BYTES);
    errno = ENOMEM;
    bool hashed = state && buffer && XXH3_64bits_reset(state) == XXH_OK;
    for (int i = 0; hashed && i < count; i++)
        hashed = span_hash(state, buffer, descriptor, spans[i]);
    if (hashed)
        *hash = XXH3_64bits_digest(state);
    free(buffer);
    XXH3_freeState(state);
    return hashed;
}

bool moe_weights_fingerprint(int descriptor, uint64_t start, const MoeWeightFile *file, uint64_t *hash) {
    Span spans[1 + SAMPLES] = {{start + file->header_offset, file->header_bytes}};
    uint64_t bytes = MIN(file->bytes, SAMPLE_BYTES);
    for (int i = 0; i < SAMPLES; i++)
        spans[1 + i] = (Span){start + (file->bytes - bytes) * i / (SAMPLES - 1), bytes};
    return spans_hash(descriptor, spans, 1 + SAMPLES, hash);
}

bool moe_weights_hash(int descriptor, uint64_t start, const MoeWeightFile *file, uint64_t *hash) {
    return spans_hash(descriptor, &(Span){start, file->bytes}, 1, hash);
}

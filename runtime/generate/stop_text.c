// Cuts a stream of text before the first stop text, and holds back what may still become one.
#include "runtime/generate/stop_text.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/tokenizer/characters.h"

MoeStatus moe_stop_text_init(MoeStopText *stop, const char *const *texts, int count, MoeError *error) {
    if (count < 0 || count > MOE_MAX_STOP_TEXTS || (count && !texts))
        return MOE_FAIL(error, MOE_INVALID, "there are %d stop texts, but at most %d are taken", count,
                        MOE_MAX_STOP_TEXTS);
    for (int i = 0; i < count; i++) {
        size_t length = texts[i] ? strlen(texts[i]) : 0;
        if (length < 1 || length > MOE_MAX_STOP_BYTES || moe_utf8_valid_length(texts[i], length) < length)
            return MOE_FAIL(error, MOE_INVALID, "a stop text must be 1 to %d bytes of UTF-8",
                            MOE_MAX_STOP_BYTES);
        if (!(stop->texts[stop->count++] = strdup(texts[i])))
            return MOE_FAIL_MEMORY(error);
    }
    return MOE_OK;
}

void moe_stop_text_release(MoeStopText *stop) {
    for (int i = 0; i < stop->count; i++)
        free(stop->texts[i]);
    free(stop->buffer);
}

MoeStatus moe_stop_text_push(MoeStopText *stop, MoePiece piece, MoeError *error) {
    if (!MOE_RESERVE(stop->buffer, stop->capacity, stop->held + piece.length + 1))
        return MOE_FAIL_MEMORY(error);
    memmove(stop->buffer + 1, stop->buffer + stop->released + 1, stop->held);
    stop->released = 0;
    if (piece.length)
        memcpy(stop->buffer + 1 + stop->held, piece.bytes, piece.length);
    stop->held += piece.length;
    return MOE_OK;
}

// Where the first stop text starts, or else the first one that runs past the end.
static size_t stop_search(MoeStopText *stop, const char *text, size_t length, bool end) {
    size_t whole = length, partial = length;
    for (int i = 0; i < stop->count; i++) {
        size_t size = strlen(stop->texts[i]);
        const char *match = memmem(text, length, stop->texts[i], size);
        if (match && (size_t)(match - text) < whole)
            whole = match - text;
        for (size_t start = length < size ? 0 : length - size + 1; start < partial; start++)
            if (memcmp(text + start, stop->texts[i], length - start) == 0)
                partial = start;
    }
    stop->found = whole < length;
    return stop->found || end ? whole : partial;
}

MoePiece moe_stop_text_take(MoeStopText *stop, bool end) {
    size_t length = stop_search(stop, stop->buffer + 1, stop->held, end);
    memmove(stop->buffer, stop->buffer + 1, length);
    stop->buffer[length] = '\0';
    stop->released = length;
    stop->held = stop->found ? 0 : stop->held - length;
    return (MoePiece){stop->buffer, length};
}

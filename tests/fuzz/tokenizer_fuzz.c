// A tokenizer.json, then a NUL and a text. What is accepted must encode, and decode to valid UTF-8.
#include "compiler/support/fail.h"
#include "compiler/support/json.h"
#include "compiler/support/memory.h"
#include "compiler/tokenizer/tokenizer.h"
#include "runtime/tokenizer/characters.h"
#include "runtime/tokenizer/tokenizer.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS_USED = 4096 }; // One large id makes a large table, and only slows the search.

static void require(bool condition) {
    if (!condition)
        abort();
}

static void decode_check(const MoeTokenizerState *state, const int32_t *ids, int count) {
    char *text = NULL;
    size_t length = 0;
    require(moe_tokenizer_decode(state, ids, count, NULL, &text, &length, NULL) == MOE_OK);
    require(moe_utf8_valid_length(text, length) == length);
    free(text);
}

static void tokenizer_use(const Tokenizer *tokenizer, const char *text, size_t length) {
    FILE *out = fopen("/dev/null", "w");
    tokenizer_emit(out, tokenizer);
    fclose(out);

    MoeTokenizerState *state = NULL;
    require(moe_tokenizer_open(tokenizer_tables(tokenizer), &state, NULL) == MOE_OK);
    MoeTokens tokens;
    moe_tokenizer_encode(state, text, moe_utf8_valid_length(text, length), NULL, &tokens, NULL);
    for (int i = 0; i < tokens.count; i++)
        require(moe_tokenizer_kind(state, tokens.ids[i]) != MOE_TOKEN_NONE);
    decode_check(state, tokens.ids, tokens.count);
    moe_tokens_free(&tokens);

    int32_t *ids = NEW_ARRAY(int32_t, length);
    for (size_t i = 0; i < length; i++)
        ids[i] = (uint8_t)text[i] % (tokenizer_size(tokenizer) + 1);
    decode_check(state, ids, (int)length);
    moe_tokenizer_close(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *json = (const char *)data;
    size_t json_length = strnlen(json, size), text_start = json_length + (json_length < size);
    jmp_buf trap;
    fail_trap(&trap);
    if (!setjmp(trap)) {
        const cJSON *root = json_parse("fuzz", json, json_length);
        const Tokenizer *tokenizer = tokenizer_parse("fuzz", root, json_member(root, "settings"));
        if (tokenizer_size(tokenizer) <= MOST_TOKENS_USED)
            tokenizer_use(tokenizer, json + text_start, size - text_start);
    }
    fail_trap(NULL);
    memory_release();
    return 0;
}

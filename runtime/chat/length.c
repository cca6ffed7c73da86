// Refuses a prompt that is far too long, without tokenizing all of it.
#include "runtime/chat/length.h"

#include "runtime/model/error.h"

enum {
    PIECE_BYTES = 32 << 10, // Even as one word, a piece is merged within the processor's cache.
    CUT_TOKENS = 32,        // A cut may split a word or an added token, so this many are not counted.
};

MoeStatus moe_length_check(const MoeModel *model, MoePiece text, MoeError *error) {
    const MoeModelInfo *info = moe_model_info(model);
    int context = info->encoder_vocabulary ? info->encoder_context : info->context;
    int64_t count = 0;
    for (size_t start = 0, end = 0; text.length - start > PIECE_BYTES; start = end) {
        for (end = start + PIECE_BYTES; end < text.length && (text.bytes[end] & 0xC0) == 0x80;)
            end++;
        MoeTokens tokens;
        MOE_TRY(moe_tokenize(model, text.bytes + start, end - start, &(MoeTokenizeOptions){.bare = true},
                             &tokens, error));
        count += tokens.count - CUT_TOKENS;
        moe_tokens_free(&tokens);
        if (count > context)
            return MOE_FAIL(
                error, MOE_CONTEXT_FULL,
                "the prompt has %zu bytes, but the first %zu already overflow the context of %d tokens",
                text.length, end, context);
    }
    return MOE_OK;
}

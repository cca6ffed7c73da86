// Text to token ids and back. Threads may share the model; a decoder belongs to one thread at a time.
// Calls that return a status give MOE_UNSUPPORTED if the program was compiled without a tokenizer.
#pragma once

#include "moecc/model.h"

typedef struct MoeDecoder MoeDecoder;

// Zero or NULL picks each default.
typedef struct {
    bool bare;          // Leave out the special tokens that the tokenizer itself would add.
    const char *prefix; // For a prefix language model: text that goes first and is read both ways.
    size_t prefix_length;
} MoeTokenizeOptions;

typedef struct {
    int32_t *ids;
    int count;
    int prefix; // How many of the ids are the prefix, as MoeInput wants it.
} MoeTokens;

typedef struct {
    bool skip_special;
    const int32_t *prompt; // Decode what follows these ids: their own text is not given.
    int prompt_count;
} MoeDecodeOptions;

// Valid UTF-8 with a NUL after it. It may be empty, and may hold NULs.
typedef struct {
    const char *bytes;
    size_t length;
} MoePiece;

typedef enum {
    MOE_TOKEN_NONE, // No token has this id.
    MOE_TOKEN_ORDINARY,
    MOE_TOKEN_ADDED,   // Matched whole in the text.
    MOE_TOKEN_SPECIAL, // Added, and left out by skip_special.
} MoeTokenKind;

// The text must be UTF-8, and may hold NULs. On failure, `tokens` is empty.
MOE_API MoeStatus moe_tokenize(const MoeModel *model, const char *text, size_t length,
                               const MoeTokenizeOptions *options, MoeTokens *tokens, MoeError *error);
MOE_API void moe_tokens_free(MoeTokens *tokens);

// The whole text at once, as a decoder's pieces would join. Release it with free(). `length` may be NULL.
MOE_API MoeStatus moe_detokenize(const MoeModel *model, const int32_t *ids, int count,
                                 const MoeDecodeOptions *options, char **text, size_t *length,
                                 MoeError *error);

MOE_API MoeStatus moe_decoder_create(const MoeModel *model, const MoeDecodeOptions *options,
                                     MoeDecoder **decoder, MoeError *error);
MOE_API void moe_decoder_free(MoeDecoder *decoder);

// The text that this token completes, valid until the decoder's next call. Part of a character is held until
// it is whole; bytes that can never be one become U+FFFD. An id that no token has gives nothing.
MOE_API MoeStatus moe_decoder_push(MoeDecoder *decoder, int32_t id, MoePiece *piece, MoeError *error);

// What is still held at the end of the text.
MOE_API MoeStatus moe_decoder_finish(MoeDecoder *decoder, MoePiece *piece, MoeError *error);

// Every token's id is below this. It is 0 without a tokenizer, and may differ from the model's vocabulary.
MOE_API int moe_token_count(const MoeModel *model);
MOE_API MoeTokenKind moe_token_kind(const MoeModel *model, int32_t id);

// The bytes that a token stands for in the middle of a text: perhaps part of a character, with no NUL after
// them. They last as long as the program. Empty for an id that no token has.
MOE_API const char *moe_token_bytes(const MoeModel *model, int32_t id, size_t *length);

// The token that stands for exactly this text, such as "</s>" or " the", or -1. Added tokens come first.
MOE_API int32_t moe_token_find(const MoeModel *model, const char *text);

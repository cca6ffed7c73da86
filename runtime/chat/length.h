// Refuses a prompt that is far too long, without tokenizing all of it.
#pragma once

#include "moecc/text.h"

// MOE_CONTEXT_FULL if the start of the text already overflows the context. A text that passes may still do
// so.
MoeStatus moe_length_check(const MoeModel *model, MoePiece text, MoeError *error);

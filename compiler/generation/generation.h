// Sampling defaults, stop tokens and the prompt format, from a checkpoint into model.c.
#pragma once

#include "compiler/graph/graph.h"

#include <stdio.h>

typedef struct Generation Generation;
struct Tokenizer;

// `tokenizer` is NULL if the checkpoint has none.
Generation *generation_read(const Checkpoint *checkpoint, const Graph *graph,
                            const struct Tokenizer *tokenizer);

// Writes an #include and `static const MoeGeneration generation = {...};`.
void generation_emit(FILE *out, const Generation *generation);

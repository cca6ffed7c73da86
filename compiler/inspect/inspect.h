// Shows the inferred graph to people and to programs.
#pragma once

#include "compiler/plan/plan.h"

#include <stdio.h>

typedef enum { INSPECT_TEXT, INSPECT_JSON, INSPECT_DOT } InspectFormat;

// `like` is as for graph_infer(). For an index alone, it prints what the names show.
void inspect_print(FILE *out, const Checkpoint *checkpoint, const char *like, Quant quant,
                   InspectFormat format);

// What the compiler makes of a checkpoint's chat template.
#pragma once

#include "runtime/model/program.h"

struct MoeChat {
    const char *failure; // Why the model cannot chat, or NULL.
};

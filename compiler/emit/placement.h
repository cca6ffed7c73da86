// What model.c tells the runtime for deciding where weights are held: in memory, on disk or on another rank.
#pragma once

#include "compiler/plan/plan.h"

#include <stdio.h>

// Writes `steady_runs`, the matrices that no router chooses between, and gives their count.
int steady_runs_emit(FILE *out, const Plan *plan);

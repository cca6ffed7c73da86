// The plan: how each weight is stored, where it lies, and what a sequence keeps.
#pragma once

#include "compiler/graph/graph.h"
#include "runtime/model/program.h"

typedef enum { QUANT_NONE, QUANT_BF16, QUANT_Q8, QUANT_Q6, QUANT_Q4 } Quant;

// A file that the program maps.
typedef struct {
    const char *name; // What the program looks for.
    const char *path; // Where it is during the build.
    bool packed;      // Written by moecc beside the output; otherwise a shard in the checkpoint's folder.
    uint64_t bytes;
    uint64_t address; // In the program's one range of weights; a multiple of MOE_FILE_ALIGNMENT.
    uint64_t header_offset, header_bytes;
    uint64_t content_hash; // XXH3 of the whole file; 0 if the build has not read it.
} WeightFile;

typedef struct Placements Placements;

typedef struct {
    const Graph *graph;
    Quant quant;
    WeightFile *files;
    int file_count;
    Placements *placements;
    MoeFootprint footprint;
} Plan;

// Reads no weight and writes nothing, so `inspect` can use it.
Plan *plan_graph(const Graph *graph, Quant quant);

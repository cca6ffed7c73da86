// Tensor names as a tree. A node is a range of the checkpoint's sorted tensors, so nothing is built.
#pragma once

#include "compiler/checkpoint/checkpoint.h"

typedef struct {
    const char *name;    // "model.layers.0", or "" for the root.
    const Tensor *self;  // The tensor of exactly this name, if there is one.
    const Tensor *below; // Those whose names go on after a dot.
    int below_count;
} Node;

Node node_root(const Checkpoint *checkpoint);
bool node_exists(Node node);

// `path` may have dots. The child need not exist; node_child_name() is the name that it would have.
Node node_child(Node node, const char *path);
const char *node_child_name(Node node, const char *path);

// A layer or an expert: the child "3" or "expert_3". It has a name even if it does not exist.
Node node_item(Node node, int index);

// Of items numbered from 0 without a gap.
int node_item_count(Node node);

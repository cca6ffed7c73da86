// Tensor names as a tree. A node is a range of the checkpoint's sorted tensors, so nothing is built.
#include "compiler/graph/names.h"

#include "compiler/support/text.h"

#include <string.h>

Node node_root(const Checkpoint *checkpoint) {
    return (Node){.name = "", .below = checkpoint->tensors, .below_count = checkpoint->tensor_count};
}

bool node_exists(Node node) {
    return node.self || node.below_count;
}

// Where the names below a node go on after its own.
static size_t prefix_length(Node node) {
    return strlen(node.name) + (*node.name != '\0');
}

// The first tensor that does not sort before `path` followed by `next`.
static int lower_bound(Node node, const char *path, unsigned char next) {
    size_t prefix = prefix_length(node), length = strlen(path);
    int low = 0, high = node.below_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        const char *name = node.below[middle].name + prefix;
        int order = strncmp(name, path, length);
        if (order < 0 || (order == 0 && (unsigned char)name[length] < next))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *node_child_name(Node node, const char *path) {
    return *node.name ? text_format("%s.%s", node.name, path) : path;
}

Node node_child(Node node, const char *path) {
    Node child = {.name = ""};
    int exact = lower_bound(node, path, '\0');
    const char *nearest = exact < node.below_count ? node.below[exact].name + prefix_length(node) : NULL;
    if (!nearest || !text_starts_with(nearest, path))
        return child;
    if (text_equals(nearest, path))
        child.self = &node.below[exact];
    int first = lower_bound(node, path, '.');
    child.below_count = lower_bound(node, path, '.' + 1) - first;
    if (child.below_count)
        child.below = &node.below[first];
    child.name = child.self ? child.self->name : child.below ? node_child_name(node, path) : "";
    return child;
}

Node node_item(Node node, int index) {
    const char *prefix =
        node.below_count && text_starts_with(node.below->name + prefix_length(node), "expert_") ? "expert_"
                                                                                                : "";
    const char *path = text_format("%s%d", prefix, index);
    Node item = node_child(node, path);
    if (!node_exists(item))
        item.name = node_child_name(node, path);
    return item;
}

int node_item_count(Node node) {
    int count = 0;
    while (node_exists(node_item(node, count)))
        count++;
    return count;
}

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

static const char *name_within(Node node, int index) {
    return node.below[index].name + strlen(node.name) + (*node.name != '\0');
}

// The first tensor that does not sort before `path` followed by `next`.
static int lower_bound(Node node, const char *path, unsigned char next) {
    size_t length = strlen(path);
    int low = 0, high = node.below_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        const char *name = name_within(node, middle);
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
    Node child = {0};
    int exact = lower_bound(node, path, '\0'), first = lower_bound(node, path, '.');
    child.below_count = lower_bound(node, path, '.' + 1) - first;
    if (child.below_count)
        child.below = &node.below[first];
    if (exact < node.below_count && text_equals(name_within(node, exact), path))
        child.self = &node.below[exact];
    child.name = child.self ? child.self->name : child.below ? node_child_name(node, path) : "";
    return child;
}

Node node_item(Node node, int index) {
    const char *prefix =
        node.below_count && text_starts_with(name_within(node, 0), "expert_") ? "expert_" : "";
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

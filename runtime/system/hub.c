// Where the Hugging Face tools keep the models that they have downloaded.
#include "runtime/system/hub.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// In huggingface_hub's order of precedence.
static const struct {
    const char *variable, *below;
} caches[] = {
    {"HF_HUB_CACHE", ""},
    {"HUGGINGFACE_HUB_CACHE", ""},
    {"HF_HOME", "/hub"},
    {"XDG_CACHE_HOME", "/huggingface/hub"},
    {"HOME", "/.cache/huggingface/hub"},
};

bool moe_hub_folder(const char *name, char folder[PATH_MAX]) {
    const char *slash = strchr(name, '/'), *home = getenv("HOME");
    int owner_length = (int)strcspn(name, "/");
    for (size_t i = 0; i < sizeof caches / sizeof *caches; i++) {
        const char *root = getenv(caches[i].variable);
        if (!root || !*root)
            continue;
        bool tilde = home && root[0] == '~' && (root[1] == '/' || !root[1]);
        return snprintf(folder, PATH_MAX, "%s%s%s/models--%.*s%s%s", tilde ? home : "", root + tilde,
                        caches[i].below, owner_length, name, slash ? "--" : "",
                        slash ? slash + 1 : "") < PATH_MAX;
    }
    return false;
}

// Recognises what users may bring in place of a checkpoint, so that the error can name it.
#include "compiler/checkpoint/formats.h"

#include "compiler/support/fail.h"
#include "compiler/support/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define UNSUPPORTED ", which is not supported; give the folder or name of the model as transformers saves it"

// In a folder that holds several, the first of these is named.
static const struct {
    const char *pattern, *description;
} formats[] = {
    {"snapshots",
     "the snapshots of a cached model; give the model's name, or one of the folders in snapshots/"},
    {"adapter_config.json", "an adapter; merge it into its base model first"},
    {"*.gguf", "GGUF" UNSUPPORTED},
    {"consolidated*", "a model in Meta's or Mistral's own layout" UNSUPPORTED},
    {"*.onnx", "ONNX" UNSUPPORTED},
    {"flax_model*", "a Flax model" UNSUPPORTED},
    {"tf_model*", "a TensorFlow model" UNSUPPORTED},
};

// The index of the first format that matches, if it is before `limit`; otherwise `limit`.
static int format_find(const char *name, int limit) {
    int format = 0;
    while (format < limit && fnmatch(formats[format].pattern, name, 0) != 0)
        format++;
    return format;
}

static void format_refuse(const char *path, int format) {
    if (format < LENGTH_OF(formats))
        fail("%s: holds %s", path, formats[format].description);
}

void format_refuse_file(const char *path) {
    format_refuse(path, format_find(basename(path), LENGTH_OF(formats)));
}

void format_refuse_folder(const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries)
        fail("%s: %s", folder, strerror(errno));
    int format = LENGTH_OF(formats);
    for (const struct dirent *entry; (entry = readdir(entries));)
        format = format_find(entry->d_name, format);
    closedir(entries);
    format_refuse(folder, format);
}

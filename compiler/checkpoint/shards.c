// Chooses a folder's weight files as transformers does, and lists their tensors.
#include "compiler/checkpoint/shards.h"

#include "compiler/checkpoint/packing.h"
#include "compiler/checkpoint/safetensors.h"
#include "compiler/checkpoint/tensor.h"
#include "compiler/checkpoint/torch_archive.h"
#include "compiler/support/fail.h"
#include "compiler/support/file.h"
#include "compiler/support/json.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const weight_files[] = {"model.safetensors", "model.safetensors.index.json",
                                           "pytorch_model.bin", "pytorch_model.bin.index.json"};

static int tensor_compare(const void *left, const void *right) {
    return strcmp(((const Tensor *)left)->name, ((const Tensor *)right)->name);
}

static int text_compare(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const Tensor *checkpoint_tensor(const Checkpoint *checkpoint, const char *name) {
    return bsearch(&(Tensor){.name = name}, checkpoint->tensors, (size_t)checkpoint->tensor_count,
                   sizeof(Tensor), tensor_compare);
}

void tensors_sort(Checkpoint *checkpoint) {
    Tensor *tensors = checkpoint->tensors;
    if (!checkpoint->tensor_count)
        fail("%s: holds no tensors", checkpoint->folder);
    qsort(tensors, (size_t)checkpoint->tensor_count, sizeof(Tensor), tensor_compare);
    for (int i = 1; i < checkpoint->tensor_count; i++)
        if (text_equals(tensors[i - 1].name, tensors[i].name))
            fail("%s: %s is there twice, the other time in %s", tensors[i].shard->path, tensors[i].name,
                 tensors[i - 1].shard->name);
}

static const cJSON *index_read(const char *path) {
    size_t length;
    const char *text = file_read(path, MAX_HEADER_BYTES, &length);
    int commas = 0; // Counted first, since parsed JSON takes many times the memory of its text.
    for (size_t i = 0; i < length; i++)
        commas += text[i] == ',';
    if (commas > MAX_TENSORS)
        fail("%s: lists more tensors than the limit of %d", path, MAX_TENSORS);
    const cJSON *map = json_member(json_parse(path, text, length), "weight_map"), *entry;
    if (!cJSON_IsObject(map) || !map->child)
        fail("%s: has no weight_map, so it is not a checkpoint's index", path);
    cJSON_ArrayForEach (entry, map)
        if (!cJSON_IsString(entry))
            fail("%s: weight_map gives no file name for %s", path, entry->string);
    return map;
}

// `source` is the file that gave the name. Links may lead anywhere, since the Hugging Face cache needs that.
static const char *path_within(const Checkpoint *checkpoint, const char *source, const char *name) {
    if (!*name || *name == '/' || strstr(text_format("/%s/", name), "/../"))
        fail("%s: names the file \"%s\", which is not inside the checkpoint's folder", source, name);
    return text_format("%s/%s", checkpoint->folder, name);
}

static void shard_add(Checkpoint *checkpoint, const char *source, const char *name) {
    static const char lfs_pointer[] = "version https://git-lfs";
    Shard *shard = &checkpoint->shards[checkpoint->shard_count++];
    *shard = (Shard){.name = name, .path = path_within(checkpoint, source, name)};
    struct stat status;
    if (stat(shard->path, &status) != 0)
        fail("%s: %s%s", shard->path, strerror(errno),
             errno == ENOENT ? "; the download is incomplete, so run it again" : "");
    if (!S_ISREG(status.st_mode))
        fail("%s: is not a regular file", shard->path);
    shard->bytes = (uint64_t)status.st_size;
    if (shard->bytes >= sizeof lfs_pointer &&
        text_starts_with(shard_read(shard, 0, sizeof lfs_pointer), lfs_pointer))
        fail("%s: is a Git LFS pointer, not the weights themselves; run `git lfs pull`", shard->path);
    file_note_input(shard->path);
    (text_ends_with(name, ".safetensors") ? safetensors_read : torch_archive_read)(checkpoint, shard);
}

static void indexed_shards_read(Checkpoint *checkpoint, const char *path) {
    const cJSON *map = index_read(path), *entry;
    const char **names = NEW_ARRAY(const char *, cJSON_GetArraySize(map));
    int count = 0, distinct = 0;
    cJSON_ArrayForEach (entry, map)
        names[count++] = entry->valuestring;
    qsort(names, (size_t)count, sizeof *names, text_compare);
    for (int i = 0; i < count; i++)
        if (!distinct || !text_equals(names[i], names[distinct - 1]))
            names[distinct++] = names[i];
    if (distinct > MAX_SHARDS)
        fail("%s: names %d files, and the limit is %d", path, distinct, MAX_SHARDS);
    checkpoint->shards = NEW_ARRAY(Shard, distinct);
    for (int i = 0; i < distinct; i++)
        shard_add(checkpoint, path, names[i]);
    tensors_sort(checkpoint);
    cJSON_ArrayForEach (entry, map)
        if (!checkpoint_tensor(checkpoint, entry->string))
            fail("%s: lists %s in %s, which does not hold it", path, entry->string, entry->valuestring);
}

static const char *weight_file_choose(const Checkpoint *checkpoint) {
    const char *named = cJSON_GetStringValue(json_member(checkpoint->config, "transformers_weights"));
    if (named)
        return named;
    for (int i = 0; i < LENGTH_OF(weight_files); i++)
        if (file_exists(text_format("%s/%s", checkpoint->folder, weight_files[i])))
            return weight_files[i];
    fail("%s: has no model.safetensors or pytorch_model.bin, nor an index of either such as "
         "model.safetensors.index.json; download the weights, or name their file with --set "
         "transformers_weights=FILE",
         checkpoint->folder);
}

void shards_read(Checkpoint *checkpoint) {
    const char *name = weight_file_choose(checkpoint);
    if (text_ends_with(name, ".json")) {
        indexed_shards_read(checkpoint, path_within(checkpoint, checkpoint->config_path, name));
    } else {
        checkpoint->shards = NEW(Shard);
        shard_add(checkpoint, checkpoint->config_path, name);
        tensors_sort(checkpoint);
    }
    packing_join_scales(checkpoint);
    tensors_sort(checkpoint);
}

void shards_read_names(Checkpoint *checkpoint, const char *index_path) {
    Shard *index = NEW(Shard);
    index->name = index->path = index_path;
    const cJSON *map = index_read(index_path), *entry;
    cJSON_ArrayForEach (entry, map)
        tensor_append(checkpoint, (Tensor){.name = entry->string, .shard = index});
    tensors_sort(checkpoint);
    packing_join_scales(checkpoint);
    tensors_sort(checkpoint);
}

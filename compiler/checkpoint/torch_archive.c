// Finds the tensors of a PyTorch .bin file, a zip archive, where they lie.
#include "compiler/checkpoint/torch_archive.h"

#include "compiler/checkpoint/pickle.h"
#include "compiler/checkpoint/tensor.h"
#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MEMBER_NAME = 1024, MAX_MEMBERS = MAX_TENSORS + 16, ENCRYPTED_FLAG = 1 };

typedef struct {
    const char *name; // Without the archive's one top folder.
    uint64_t offset, bytes;
    bool plain; // Neither compressed nor encrypted, so it can be mapped.
} Member;

typedef struct {
    const Shard *shard;
    Member *members; // Sorted by name.
    int count;
} Archive;

static int member_compare(const void *left, const void *right) {
    return strcmp(((const Member *)left)->name, ((const Member *)right)->name);
}

static bool member_add(Archive *archive, unzFile zip) {
    char path[MAX_MEMBER_NAME + 1] = "";
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(zip, &info, path, MAX_MEMBER_NAME, NULL, 0, NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile2(zip, NULL, NULL, /*raw=*/1) != UNZ_OK)
        return false;
    const char *slash = strchr(path, '/');
    Member member = {text_format("%s", slash ? slash + 1 : path), unzGetCurrentFileZStreamPos64(zip),
                     info.compressed_size, !info.compression_method && !(info.flag & ENCRYPTED_FLAG)};
    unzCloseCurrentFile(zip);
    APPEND(archive->members, archive->count, member);
    return member.offset <= archive->shard->bytes && member.bytes <= archive->shard->bytes - member.offset;
}

static Archive archive_list(const Shard *shard) {
    Archive archive = {.shard = shard};
    unz_global_info64 info = {0};
    unzFile zip = unzOpen64(shard->path);
    bool sound = zip && unzGetGlobalInfo64(zip, &info) == UNZ_OK && info.number_entry > 0 &&
                 info.number_entry <= MAX_MEMBERS;
    for (uint64_t i = 0; sound && i < info.number_entry; i++)
        sound = (i ? unzGoToNextFile(zip) : unzGoToFirstFile(zip)) == UNZ_OK && member_add(&archive, zip);
    unzClose(zip);
    if (info.number_entry > MAX_MEMBERS)
        fail("%s: has more tensors than the limit of %d", shard->path, MAX_TENSORS);
    if (!sound)
        fail("%s: is not a whole zip archive, so it is corrupt or cut short; download it again", shard->path);
    qsort(archive.members, (size_t)archive.count, sizeof(Member), member_compare);
    return archive;
}

static const Member *member_find(const Archive *archive, const char *name) {
    const Member *member = bsearch(&(Member){.name = name}, archive->members, (size_t)archive->count,
                                   sizeof(Member), member_compare);
    if (member && !member->plain)
        fail("%s: %s is compressed or encrypted, so it cannot be read in place; load the file and save it "
             "again with torch.save()",
             archive->shard->path, name);
    return member;
}

void torch_archive_read(Checkpoint *checkpoint, Shard *shard) {
    if (*shard_read(shard, 0, 1) == '\x80')
        fail("%s: is a bare pickle, as PyTorch wrote before version 1.6; nothing in it was run. Convert it "
             "to safetensors",
             shard->path);
    Archive archive = archive_list(shard);
    const Member *pickle = member_find(&archive, "data.pkl"), *order = member_find(&archive, "byteorder");
    if (!pickle)
        fail("%s: has no data.pkl, so torch.save() did not write it", shard->path);
    if (order && *shard_read(shard, order->offset, 1) != 'l')
        fail("%s: its byteorder is not little-endian; convert it to safetensors", shard->path);
    if (pickle->bytes > MAX_HEADER_BYTES)
        fail("%s: its pickle is over the limit of %d bytes", shard->path, MAX_HEADER_BYTES);
    shard->header_offset = pickle->offset;
    shard->header_bytes = pickle->bytes;

    int count;
    const uint8_t *bytes = (const uint8_t *)shard_read(shard, pickle->offset, pickle->bytes);
    const PickledTensor *pickled = pickle_read(shard->path, bytes, pickle->bytes, &count);
    for (int i = 0; i < count; i++) {
        Tensor tensor = pickled[i].tensor;
        char name[MAX_MEMBER_NAME];
        snprintf(name, sizeof name, "data/%.1000s", pickled[i].storage);
        const Member *storage = member_find(&archive, name);
        if (!storage || storage->bytes < pickled[i].storage_end)
            fail("%s: %s lies in %s, which is %s; download the file again", shard->path, tensor.name, name,
                 storage ? "too short for it" : "missing");
        tensor.shard = shard;
        tensor.offset += storage->offset;
        tensor_append(checkpoint, tensor);
    }
}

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

enum { MAX_MEMBERS = MAX_TENSORS + 16, ENCRYPTED_FLAG = 1, ZIP64_ID = 1 };

// Places in a member's directory entry, and in the local header before its data.
enum { ENTRY_STORED_SIZE = 20, ENTRY_SIZE = 24, ENTRY_OFFSET = 42, ENTRY_BYTES = 46 };
enum { LOCAL_NAME_BYTES = 26, LOCAL_EXTRA_BYTES = 28, LOCAL_BYTES = 30 };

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

static uint64_t field_read(const char *bytes, size_t width) {
    uint64_t value = 0;
    memcpy(&value, bytes, width);
    return value;
}

// The zip64 record holds, in order, those of the size, stored size and offset that overflowed 32 bits.
static void zip64_apply(const char *extra, size_t length, uint64_t fields[3]) {
    for (size_t at = 0, end; at + 4 <= length; at = end) {
        bool is_zip64 = field_read(extra + at, 2) == ZIP64_ID;
        end = at + 4 + field_read(extra + at + 2, 2);
        at += 4;
        for (int i = 0; is_zip64 && i < 3 && at + 8 <= end && end <= length; i++)
            if (fields[i] == UINT32_MAX) {
                fields[i] = field_read(extra + at, 8);
                at += 8;
            }
    }
}

// minizip 1.1 walks the directory, but on 64-bit Linux it ignores the zip64 record of a member that lies
// beyond 4 GiB. So the member's place is read here.
static bool member_add(Archive *archive, unzFile zip) {
    const Shard *shard = archive->shard;
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(zip, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
        return false;
    const char *entry =
        shard_read(shard, unzGetOffset64(zip), ENTRY_BYTES + info.size_filename + info.size_file_extra);
    uint64_t fields[] = {field_read(entry + ENTRY_SIZE, 4), field_read(entry + ENTRY_STORED_SIZE, 4),
                         field_read(entry + ENTRY_OFFSET, 4)};
    zip64_apply(entry + ENTRY_BYTES + info.size_filename, info.size_file_extra, fields);
    const char *local = shard_read(shard, fields[2], LOCAL_BYTES);
    const char *path = text_format("%.*s", (int)info.size_filename, entry + ENTRY_BYTES);
    Member member = {
        .name = strchr(path, '/') ? strchr(path, '/') + 1 : path,
        .offset = fields[2] + LOCAL_BYTES + field_read(local + LOCAL_NAME_BYTES, 2) +
                  field_read(local + LOCAL_EXTRA_BYTES, 2),
        .bytes = fields[1],
        .plain = !info.compression_method && !(info.flag & ENCRYPTED_FLAG),
    };
    APPEND(archive->members, archive->count, member);
    return text_starts_with(local, "PK\3\4") && member.offset <= shard->bytes &&
           member.bytes <= shard->bytes - member.offset;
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
    const char *start = shard_read(shard, 0, 2); // A pickle opens with its protocol.
    if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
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
        const char *name = text_format("data/%.100s", pickled[i].storage);
        const Member *storage = member_find(&archive, name);
        if (!storage || storage->bytes < pickled[i].storage_end)
            fail("%s: %s lies in %s, which is %s; download the file again", shard->path, tensor.name, name,
                 storage ? "too short for it" : "missing");
        tensor.shard = shard;
        tensor.offset += storage->offset;
        tensor_append(checkpoint, tensor);
    }
}

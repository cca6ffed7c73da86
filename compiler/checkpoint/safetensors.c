// Reads the header of a safetensors file.
#include "compiler/checkpoint/safetensors.h"

#include "compiler/checkpoint/tensor.h"
#include "compiler/support/fail.h"
#include "compiler/support/json.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// An entry, its dtype, its shape and its data_offsets with their items.
enum { MAX_ENTRY_VALUES = 4 + MAX_RANK + 2, MAX_METADATA_VALUES = 1000000 };

// Where a tensor lies in the data that follows the header.
typedef struct {
    const char *name;
    int64_t begin, end;
} Span;

static int64_t extent_read(const Shard *shard, const cJSON *entry, const cJSON *number) {
    double value = cJSON_IsNumber(number) ? number->valuedouble : -1;
    if (!(value >= 0 && value <= (double)MAX_EXTENT) || value != (double)(int64_t)value)
        fail("%s: %s has a size or offset that is not a whole number from 0 to 2^52", shard->path,
             entry->string);
    return (int64_t)value;
}

static Span entry_read(Checkpoint *checkpoint, const Shard *shard, const cJSON *entry) {
    Tensor tensor = {.name = entry->string, .shard = shard};
    const cJSON *shape = json_member(entry, "shape"), *offsets = json_member(entry, "data_offsets"), *size;
    tensor.stored_as = cJSON_GetStringValue(json_member(entry, "dtype"));
    if (!tensor.stored_as || !cJSON_IsArray(shape) || !cJSON_IsArray(offsets) ||
        cJSON_GetArraySize(offsets) != 2)
        fail("%s: %s needs a dtype, a shape and two data_offsets", shard->path, tensor.name);
    int bits;
    tensor.dtype = dtype_parse(tensor.stored_as, &bits);
    if (!bits)
        fail("%s: %s has the unknown dtype %s", shard->path, tensor.name, tensor.stored_as);
    cJSON_ArrayForEach (size, shape) {
        if (tensor.rank == MAX_RANK)
            fail("%s: %s has more axes than the limit of %d", shard->path, tensor.name, MAX_RANK);
        tensor.shape[tensor.rank++] = extent_read(shard, entry, size);
    }
    Span span = {tensor.name, extent_read(shard, entry, offsets->child),
                 extent_read(shard, entry, offsets->child->next)};
    int64_t elements = tensor_make_contiguous(&tensor);
    if (elements < 0 || elements * bits != (span.end - span.begin) * 8)
        fail("%s: %s is %s %s, which does not fit its %" PRId64 " bytes", shard->path, tensor.name,
             tensor.stored_as, shape_text(tensor.rank, tensor.shape), span.end - span.begin);
    tensor.offset = shard->header_offset + shard->header_bytes + (uint64_t)span.begin;
    tensor_append(checkpoint, tensor);
    return span;
}

static int span_compare(const void *left, const void *right) {
    const Span *span = left, *other = right;
    int64_t difference = span->begin != other->begin ? span->begin - other->begin : span->end - other->end;
    return (difference > 0) - (difference < 0);
}

// The format demands that the tensors cover the data exactly.
static void spans_check(const Shard *shard, Span *spans, int count) {
    qsort(spans, (size_t)count, sizeof *spans, span_compare);
    int64_t end = 0;
    for (int i = 0; i < count; end = spans[i++].end)
        if (spans[i].begin != end)
            fail("%s: %s %s; the file is corrupt", shard->path, spans[i].name,
                 spans[i].begin < end ? "overlaps another tensor" : "follows bytes that belong to no tensor");
    uint64_t expected = shard->header_offset + shard->header_bytes + (uint64_t)end;
    if (shard->bytes != expected)
        fail("%s: has %" PRIu64 " bytes, but its header describes %" PRIu64 "; download it again",
             shard->path, shard->bytes, expected);
}

void safetensors_parse(Checkpoint *checkpoint, const Shard *shard, const char *header) {
    JsonSize size = json_measure(header, shard->header_bytes);
    if (checkpoint->tensor_count + size.outer_values > MAX_TENSORS + 1)
        fail("%s: has more tensors than the limit of %d", shard->path, MAX_TENSORS);
    if (size.values > size.outer_values * MAX_ENTRY_VALUES + MAX_METADATA_VALUES)
        fail("%s: its header holds more values than the limit of %d, beyond %d for each tensor", shard->path,
             MAX_METADATA_VALUES, MAX_ENTRY_VALUES);
    const cJSON *root = json_parse(shard->path, header, shard->header_bytes), *entry;
    if (!cJSON_IsObject(root))
        fail("%s: its header is not a JSON object", shard->path);
    Span *spans = NEW_ARRAY(Span, size.outer_values);
    int count = 0;
    cJSON_ArrayForEach (entry, root)
        if (!text_equals(entry->string, "__metadata__"))
            spans[count++] = entry_read(checkpoint, shard, entry);
    spans_check(shard, spans, count);
}

void safetensors_read(Checkpoint *checkpoint, Shard *shard) {
    shard->header_offset = sizeof shard->header_bytes;
    const char *start = shard_read(shard, 0, shard->header_offset + 1);
    memcpy(&shard->header_bytes, start, sizeof shard->header_bytes);
    if (!start[shard->header_offset] || !strchr("{ \t\r\n", start[shard->header_offset]))
        fail("%s: is not a safetensors file; download it again", shard->path);
    if (shard->header_bytes > MAX_HEADER_BYTES)
        fail("%s: claims a header of %" PRIu64 " bytes, and the limit is %d", shard->path,
             shard->header_bytes, MAX_HEADER_BYTES);
    safetensors_parse(checkpoint, shard, shard_read(shard, shard->header_offset, shard->header_bytes));
}

// Gives each weight a place: where its shard has it, or in the packed file.
#include "compiler/plan/storage.h"

#include "compiler/plan/parts.h"
#include "compiler/support/fail.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, MEMORY_PAGE = 4096, SMALLEST_SCALE_BLOCK = 16 };

Format view_format(View view) {
    switch (view.tensor->dtype) {
    case DTYPE_F32:
        return FORMAT_F32;
    case DTYPE_BF16:
        return FORMAT_BF16;
    case DTYPE_F16:
        return FORMAT_F16;
    case DTYPE_FP8:
    case DTYPE_MXFP4:
        if (view.tensor->scales)
            return view.tensor->dtype == DTYPE_FP8 ? FORMAT_FP8 : FORMAT_MXFP4;
        break;
    default:
        break;
    }
    fail("%s: %s is %s, which moecc cannot compute with; use a checkpoint in f32, bf16 or f16",
         view.tensor->shard->path, view.tensor->name, dtype_name(view.tensor->dtype));
}

static Place shard_place(Plan *plan, const Tensor *tensor, int64_t element) {
    int known = plan->shard_count;
    while (known > 0 && plan->shards[known - 1] != tensor->shard)
        known--;
    if (!known)
        APPEND(plan->shards, plan->shard_count, tensor->shard);
    return (Place){tensor->shard,
                   tensor->offset + (uint64_t)element * (uint64_t)dtype_bits(tensor->dtype) / 8};
}

static const PackedTensor *packed_add(Plan *plan, const char *name, const View *views, int count,
                                      Format format, uint64_t bytes) {
    PackedTensor tensor = {name, views, count, format, plan->packed_bytes, size_round_up(bytes, CACHE_LINE)};
    plan->packed_bytes += tensor.bytes_each * (uint64_t)count;
    APPEND(plan->packed, plan->packed_count, tensor);
    return &plan->packed[plan->packed_count - 1];
}

static uint64_t plain_bytes(View view, Format format) {
    return (uint64_t)view_elements(view) * (uint64_t)format_bits(format) / 8;
}

// A small weight or a table. With --quant it is copied, so that the program needs no shard.
static Stored plain_store(Plan *plan, View view, bool narrow) {
    Format format = view_format(view);
    if (view.tensor->scales)
        fail("%s: %s is block-scaled, which moecc reads only for a layer's large matrices",
             view.tensor->shard->path, view.tensor->name);
    if (!plan->copies)
        return (Stored){
            shard_place(plan, view.tensor, view.offset), format, {view.stride[0], view.stride[1]}};
    format = format == FORMAT_BF16 || narrow ? FORMAT_BF16 : FORMAT_F32;
    View *kept = NEW(View);
    *kept = view;
    Place place = {NULL,
                   packed_add(plan, view.tensor->name, kept, 1, format, plain_bytes(view, format))->offset};
    return (Stored){place, format, {view.rank == 2 ? view.shape[1] : 1, 1}};
}

static void vector_append(Plan *plan, View view, bool plus_one) {
    VectorPlan vector = {view.tensor->name, plain_store(plan, view, false), (int)view.shape[0], plus_one};
    APPEND(plan->vectors, plan->vector_count, vector);
}

uint64_t vector_store(Plan *plan, const View *view, bool plus_one) {
    if (!view->tensor)
        return 0;
    *(int *)part_add(plan, PLANNED_VECTOR, view, sizeof(int)) = plan->vector_count;
    for (int column = 0; column < (view->rank == 2 ? view->shape[1] : 1); column++)
        vector_append(plan, view->rank == 2 ? view_select(*view, 1, column) : *view, plus_one);
    return plain_bytes(*view, view_format(*view));
}

uint64_t table_store(Plan *plan, const View *table) {
    if (!table->tensor)
        return 0;
    Stored *stored = part_add(plan, PLANNED_TABLE, table, sizeof *stored);
    *stored = plain_store(plan, *table, true);
    return plain_bytes(*table, stored->format);
}

static _Noreturn void blocks_refuse(const Tensor *tensor) {
    fail("%s: %s has scale blocks of %d x %d that do not line up with its use; add --quant q8 or --quant "
         "bf16 to repack it",
         tensor->shard->path, tensor->name, tensor->block_rows, tensor->block_columns);
}

// The kernels find a scale by shifting the matrix's own coordinates, so a view must start where a block does.
static Place scales_place(Plan *plan, View view, LinearPlan *planned) {
    const Tensor *tensor = view.tensor;
    int64_t columns = tensor->shape[tensor->rank - 1], rows = tensor->shape[tensor->rank - 2];
    int64_t row = view.offset / columns % rows, matrix = view.offset / columns / rows;
    int64_t scale_columns = (columns + tensor->block_columns - 1) / tensor->block_columns;
    int64_t scale_rows = (rows + tensor->block_rows - 1) / tensor->block_rows;
    bool transposed = view.stride[1] != 1, nibbles = tensor->dtype == DTYPE_MXFP4;
    int64_t row_step = view.stride[transposed] / columns;
    int row_shift = __builtin_ctz((unsigned)tensor->block_rows),
        column_shift = __builtin_ctz((unsigned)tensor->block_columns);
    bool regular = nibbles ? !transposed
                           : row_step == 1 && tensor->block_rows == 1 << row_shift &&
                                 tensor->block_columns == 1 << column_shift &&
                                 int_min(tensor->block_rows, tensor->block_columns) >= SMALLEST_SCALE_BLOCK;
    bool one_block = row % tensor->block_rows + view.shape[transposed] <= tensor->block_rows;
    if (!regular || view.offset % columns || (row % tensor->block_rows && !one_block))
        blocks_refuse(tensor);
    planned->scale_output_shift = transposed ? column_shift : row_shift;
    planned->scale_input_shift = transposed ? row_shift : column_shift;
    planned->scale_output_stride = transposed ? 1 : scale_columns * row_step;
    planned->scale_input_stride = transposed ? scale_columns : 1;
    return shard_place(plan, tensor->scales,
                       (matrix * scale_rows + row / tensor->block_rows) * scale_columns);
}

static void linear_map(Plan *plan, const Linear *linear, LinearPlan *planned) {
    View first = linear->matrices[0];
    planned->output_stride = first.stride[0];
    planned->input_stride = first.stride[1];
    planned->matrix_bytes = plain_bytes(first, planned->format) +
                            (planned->format == FORMAT_MXFP4 ? (uint64_t)view_elements(first) / SLAB : 0);
    planned->scales = first.tensor->scales ? NEW_ARRAY(Place, linear->count) : NULL;
    for (int i = 0; i < linear->count; i++) {
        planned->matrices[i] = shard_place(plan, linear->matrices[i].tensor, linear->matrices[i].offset);
        if (planned->scales)
            planned->scales[i] = scales_place(plan, linear->matrices[i], planned);
    }
}

void experts_join(Plan *plan, const Mlp *experts, Format format) {
    const Linear *parts[] = {&experts->gate, &experts->up, &experts->down};
    View *views = NULL;
    int count = 0;
    uint64_t bytes = 0;
    for (int expert = 0; expert < experts->up.count; expert++)
        for (int part = !experts->gate.count; part < LENGTH_OF(parts); part++) {
            APPEND(views, count, parts[part]->matrices[expert]);
            uint64_t own = matrix_extent(format, parts[part]->outputs, parts[part]->inputs, 0, 0);
            bytes = own > bytes ? own : bytes;
        }
    plan->joined = experts;
    plan->joined_tensor = *packed_add(plan, experts->up.matrices->tensor->name, views, count, format, bytes);
}

// Which of each joined expert's matrices this is, or -1.
static int joined_part(const Mlp *joined, const Linear *linear) {
    if (!joined || (linear != &joined->gate && linear != &joined->up && linear != &joined->down))
        return -1;
    return (linear != &joined->gate && joined->gate.count) + (linear == &joined->down);
}

static void linear_pack(Plan *plan, const Linear *linear, LinearPlan *planned) {
    if (!format_is_packed(planned->format)) {
        planned->format = planned->format == FORMAT_BF16 ? FORMAT_BF16 : FORMAT_F32;
        planned->output_stride = linear->inputs;
        planned->input_stride = 1;
    }
    planned->matrix_bytes = format_is_packed(planned->format)
                                ? matrix_extent(planned->format, linear->outputs, linear->inputs, 0, 0)
                                : plain_bytes(linear->matrices[0], planned->format);
    int part = joined_part(plan->joined, linear);
    const PackedTensor *tensor = part >= 0
                                     ? &plan->joined_tensor
                                     : packed_add(plan, linear->matrices[0].tensor->name, linear->matrices,
                                                  linear->count, planned->format, planned->matrix_bytes);
    for (int i = 0, index = int_max(part, 0); i < linear->count; i++, index += tensor->count / linear->count)
        planned->matrices[i] = (Place){NULL, tensor->offset + (uint64_t)index * tensor->bytes_each};
    if (planned->format != FORMAT_Q4)
        return;
    int tables = 0;
    while (tables < plan->packed_count && plan->packed[tables].views)
        tables++;
    if (tables == plan->packed_count)
        packed_add(plan, "q4_tables", NULL, 1, FORMAT_Q4, (uint64_t)Q4_TABLES * Q4_LEVELS);
    planned->scales = NEW_ARRAY(Place, linear->count);
    for (int i = 0; i < linear->count; i++)
        planned->scales[i] = (Place){NULL, plan->packed[tables].offset};
}

const LinearPlan *linear_store(Plan *plan, const Linear *linear, Format format) {
    LinearPlan *planned = part_add(plan, PLANNED_LINEAR, linear, sizeof *planned);
    planned->format = format;
    planned->matrices = NEW_ARRAY(Place, linear->count);
    if (!plan->copies && !format_is_packed(format))
        linear_map(plan, linear, planned);
    else
        linear_pack(plan, linear, planned);
    planned->first_bias = plan->vector_count;
    for (int i = 0; linear->biases && i < linear->count; i++)
        vector_append(plan, linear->biases[i], false);
    return planned;
}

// Panels are stored as plain bytes. A name's number keeps the pieces of a fused tensor apart.
char *packed_header(const Plan *plan, uint64_t digest, size_t *size) {
    cJSON *header = cJSON_CreateObject(), *metadata = cJSON_AddObjectToObject(header, "__metadata__");
    cJSON_AddStringToObject(metadata, "format", "moecc");
    cJSON_AddStringToObject(metadata, "format_version", text_format("%d", PACKED_FORMAT_VERSION));
    cJSON_AddStringToObject(metadata, "quant", quant_label(plan->quant));
    cJSON_AddStringToObject(metadata, "digest", text_format("%016" PRIx64, digest));
    for (int i = 0; i < plan->packed_count; i++) {
        const PackedTensor *tensor = &plan->packed[i];
        cJSON *entry =
            cJSON_AddObjectToObject(header, text_format("%d.%s", i, text_for_comment(tensor->name)));
        cJSON_AddStringToObject(entry, "dtype", "U8");
        cJSON_AddRawToObject(entry, "shape",
                             text_format("[%d,%" PRIu64 "]", tensor->count, tensor->bytes_each));
        cJSON_AddRawToObject(entry, "data_offsets",
                             text_format("[%" PRIu64 ",%" PRIu64 "]", tensor->offset,
                                         tensor->offset + tensor->bytes_each * (uint64_t)tensor->count));
    }
    const char *json = cJSON_PrintUnformatted(header);
    if (!json)
        fail("out of memory");
    uint64_t length = size_round_up(sizeof length + strlen(json), MEMORY_PAGE) - sizeof length;
    *size = sizeof length + length;
    char *bytes = text_format("%*s%-*s", (int)sizeof length, "", (int)length, json);
    memcpy(bytes, &length, sizeof length);
    return bytes;
}

static int shards_compare(const void *first, const void *second) {
    return strcmp((*(const Shard *const *)first)->name, (*(const Shard *const *)second)->name);
}

void files_lay_out(Plan *plan) {
    plan->files = NULL;
    plan->file_count = 0;
    if (plan->shard_count)
        qsort(plan->shards, (size_t)plan->shard_count, sizeof(const Shard *), shards_compare);
    for (int i = 0; i < plan->shard_count; i++) {
        const Shard *shard = plan->shards[i];
        WeightFile file = {.name = shard->name,
                           .path = shard->path,
                           .bytes = shard->bytes,
                           .header_offset = shard->header_offset,
                           .header_bytes = shard->header_bytes};
        APPEND(plan->files, plan->file_count, file);
    }
    if (plan->packed_count) {
        size_t header_bytes = 0;
        packed_header(plan, 0, &header_bytes);
        APPEND(plan->files, plan->file_count,
               (WeightFile){
                   .packed = true, .bytes = header_bytes + plan->packed_bytes, .header_bytes = header_bytes});
    }
    for (int i = 1; i < plan->file_count; i++)
        plan->files[i].address = size_round_up(
            plan->files[i - 1].address + plan->files[i - 1].bytes + MEMORY_PAGE, MOE_FILE_ALIGNMENT);
}

int place_file(const Plan *plan, Place place) {
    if (!place.shard)
        return plan->shard_count;
    const Shard **found =
        bsearch(&place.shard, plan->shards, (size_t)plan->shard_count, sizeof(const Shard *), shards_compare);
    return (int)(found - plan->shards);
}

uint64_t place_offset(const Plan *plan, Place place) {
    return place.offset + (place.shard ? 0 : plan->files[plan->shard_count].header_bytes);
}

// Lists the runs of weights that a program keeps in memory even when it pages.
#include "compiler/emit/placement.h"

#include "compiler/emit/values.h"
#include "compiler/plan/fields.h"
#include "compiler/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

// Norms and biases lie between the matrices; a gap this small is cheaper to keep than to leave out.
enum { JOINED_GAP = 64 << 10 };

typedef struct {
    int file;
    uint64_t start, end;
} Run;

typedef struct {
    const Plan *plan;
    Run *runs;
    int count;
} RunList;

static void linear_add(RunList *list, const Linear *linear) {
    for (int i = 0; i < linear->count; i++) {
        const LinearPlan *planned = plan_of_linear(list->plan, linear);
        uint64_t start = place_offset(list->plan, planned->matrices[i]);
        uint64_t bytes = matrix_extent(planned->format, linear->outputs, linear->inputs,
                                       planned->output_stride, planned->input_stride);
        APPEND(list->runs, list->count,
               (Run){place_file(list->plan, planned->matrices[i]), start, start + bytes});
    }
}

static void fields_add(RunList *list, const Field *fields, const void *structure, bool routed) {
    for (const Field *field = fields; field->name; field++) {
        const void *part = field_in(field, structure);
        bool linear = field->kind == FIELD_LINEAR || field->kind == FIELD_PRECISE_LINEAR;
        if (field->kind == FIELD_GROUP)
            fields_add(list, field->fields, part, routed);
        else if (linear && (!routed || ((const Linear *)part)->count == 1))
            linear_add(list, part);
    }
}

static int runs_compare(const void *first, const void *second) {
    const Run *one = first, *other = second;
    if (one->file != other->file)
        return one->file - other->file;
    return (one->start > other->start) - (one->start < other->start);
}

static RunList steady_runs_find(const Plan *plan) {
    const Graph *graph = plan->graph;
    RunList list = {.plan = plan};
    for (const Stack *stack = graph->stacks; stack < graph->stacks + graph->stack_count; stack++)
        for (const Layer *layer = stack->layers; layer < stack->layers + stack->layer_count; layer++)
            for (const Block *block = layer->blocks; block < layer->blocks + layer->block_count; block++)
                fields_add(&list, block_fields(block), block_part(block),
                           block->kind == BLOCK_EXPERTS || block->kind == BLOCK_ATTENTION_EXPERTS);
    fields_add(&list, HEAD_FIELDS, &graph->head, false);
    if (list.count)
        qsort(list.runs, (size_t)list.count, sizeof *list.runs, runs_compare);
    return list;
}

int steady_runs_emit(FILE *out, const Plan *plan) {
    RunList list = steady_runs_find(plan);
    int count = 0;
    fputs("// What stays in memory if the experts must be paged: address and bytes.\n"
          "static const MoeRun steady_runs[] = {\n",
          out);
    for (int i = 0; i < list.count; count++) {
        Run run = list.runs[i++];
        for (; i < list.count && list.runs[i].file == run.file && list.runs[i].start <= run.end + JOINED_GAP;
             i++)
            run.end = list.runs[i].end > run.end ? list.runs[i].end : run.end;
        fprintf(out, "    {FILE_%d + %" PRIu64 ", %" PRIu64 "},\n", run.file, run.start, run.end - run.start);
    }
    fputs("};\n\n", out);
    return count;
}

// Runs one pass of a model's kernels: sizes the scratch arena by a dry run, and starts the team.
#include "runtime/model/error.h"
#include "runtime/model/model.h"

#include <sys/mman.h>

typedef struct {
    MoePass *pass;
    const MoeStep *step;
    uintptr_t arena;
    size_t own_bytes;
} Run;

static void member_work(MoeMember member, void *context) {
    const Run *run = context;
    MoeThread thread = {.step = run->step,
                        .member = member,
                        .own = {.at = run->arena + run->own_bytes * (size_t)member.index},
                        .shared = {.at = run->arena + run->own_bytes * (size_t)member.size}};
    run->pass(&thread);
}

void moe_arena_free(MoeArena *arena) {
    if (arena->bytes)
        munmap(arena->bytes, arena->size);
}

bool moe_arena_reserve(MoeArena *arena, size_t bytes) {
    if (bytes <= arena->size)
        return true;
    moe_arena_free(arena);
    size_t size = (bytes / MOE_FILE_ALIGNMENT + 1) * MOE_FILE_ALIGNMENT;
    arena->bytes = moe_memory_map(size);
    arena->size = arena->bytes ? size : 0;
    return arena->bytes;
}

MoeStatus moe_pass_run(MoeModel *model, MoePass *pass, MoeStep step, MoeError *error) {
    step.weights = model->weights.base;
    step.vectors = model->vectors;
    step.paging = model->paging;
    step.rank = model->rank;
    MoeThread planner = {.step = &step};
    pass(&planner);

    pthread_mutex_lock(&model->turn);
    bool fits = moe_arena_reserve(&model->scratch,
                                  planner.shared.peak + planner.own.peak * (size_t)model->info.threads);
    if (fits) {
        if ((step.profile = model->profile))
            step.profile->last = moe_seconds();
        Run run = {pass, &step, (uintptr_t)model->scratch.bytes, planner.own.peak};
        moe_team_run(model->info.threads, model->shares, member_work, &run);
    }
    pthread_mutex_unlock(&model->turn);
    return fits ? MOE_OK : MOE_FAIL_MEMORY(error);
}

// Continuous batching: each advance gathers the running requests into one forward step.
#include "runtime/generate/engine.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/generate/stream.h"

#include <sys/param.h>

enum { DEFAULT_RUNNING = 16, MAX_RUNNING = 4096, DEFAULT_PROMPT_CHUNK = 128, DEFAULT_CACHE_BYTES = 1 << 30 };

struct MoeEngine {
    MoeStreamHost host;
    MoeEngineOptions options;
    MoeStream *streams; // Oldest first; the first max_running of them run.
    uint64_t last_id;
    bool advancing;

    MoeInput *inputs; // The step that is being made, and whose each input is.
    MoeStream **owners;
    int input_count;
    float *logits;
    size_t logit_capacity;
};

MoeStatus moe_engine_create(MoeModel *model, const MoeEngineOptions *options, MoeEngine **engine,
                            MoeError *error) {
    if (!model || !engine)
        return MOE_FAIL(error, MOE_INVALID, "an engine needs a model and a place to go");
    *engine = NULL;
    MoeEngineOptions chosen = options ? *options : (MoeEngineOptions){0};
    if (chosen.max_running < 0 || chosen.max_running > MAX_RUNNING || chosen.prompt_chunk < 0)
        return MOE_FAIL(error, MOE_INVALID, "max_running must be from 0 to %d, and prompt_chunk 0 or more",
                        MAX_RUNNING);
    if (moe_model_info(model)->channels != 1)
        return MOE_FAIL(error, MOE_UNSUPPORTED, "this model makes speech, not text; use `speak`");
    chosen.max_running = chosen.max_running ? chosen.max_running : DEFAULT_RUNNING;
    chosen.prompt_chunk = chosen.prompt_chunk ? chosen.prompt_chunk : DEFAULT_PROMPT_CHUNK;
    MoeEngine *created = calloc(1, sizeof *created);
    if (!created || !(created->inputs = calloc(chosen.max_running, sizeof(MoeInput))) ||
        !(created->owners = calloc(chosen.max_running, sizeof(MoeStream *)))) {
        moe_engine_free(created);
        return MOE_FAIL_MEMORY(error);
    }
    created->host.model = model;
    created->options = chosen;
    created->host.cache.limit = chosen.cache_bytes ? chosen.cache_bytes : DEFAULT_CACHE_BYTES;
    *engine = created;
    return MOE_OK;
}

static void streams_sweep(MoeEngine *engine) {
    for (MoeStream **link = &engine->streams; *link;) {
        MoeStream *stream = *link;
        if (stream->ended) {
            *link = stream->next;
            moe_stream_free(stream);
        } else {
            link = &stream->next;
        }
    }
}

void moe_engine_free(MoeEngine *engine) {
    if (!engine)
        return;
    for (MoeStream *stream = engine->streams; stream; stream = stream->next)
        stream->ended = true;
    streams_sweep(engine);
    moe_prefix_cache_clear(&engine->host.cache);
    moe_vocabulary_release(&engine->host.vocabulary);
    free(engine->inputs);
    free(engine->owners);
    free(engine->logits);
    free(engine);
}

MoeStatus moe_engine_add(MoeEngine *engine, const MoeRequest *request, uint64_t *id, MoeError *error) {
    if (!engine || !request || !request->listener)
        return MOE_FAIL(error, MOE_INVALID, "a request needs an engine and a listener");
    MoeStream **link = &engine->streams;
    while (*link)
        link = &(*link)->next;
    MOE_TRY(moe_stream_create(&engine->host, request, link, error));
    (*link)->id = ++engine->last_id;
    if (id)
        *id = engine->last_id;
    return MOE_OK;
}

MoeStatus moe_engine_constrain(MoeEngine *engine, const MoeSchema *schema, const char *after,
                               MoeError *error) {
    MoeStream *stream = engine->streams;
    while (stream->next)
        stream = stream->next;
    return moe_constraint_borrow(engine->host.model, &engine->host.vocabulary, schema, after,
                                 &stream->answer.constraint, error);
}

void moe_engine_cancel(MoeEngine *engine, uint64_t id) {
    if (!engine)
        return;
    for (MoeStream *stream = engine->streams; stream; stream = stream->next)
        stream->ended |= stream->id == id;
    if (!engine->advancing)
        streams_sweep(engine);
}

int moe_engine_pending(const MoeEngine *engine) {
    int count = 0;
    for (const MoeStream *stream = engine ? engine->streams : NULL; stream; stream = stream->next)
        count += !stream->ended;
    return count;
}

// Keeps the input that a stream has just planned, and returns its rows.
static int input_keep(MoeEngine *engine, MoeStream *stream, MoeStatus status, const MoeError *error) {
    if (status) {
        moe_stream_fail(stream, status, error);
        return 0;
    }
    engine->owners[engine->input_count] = stream;
    return engine->inputs[engine->input_count++].count;
}

// Every answer gets a row, and the prompts share a chunk, oldest first. A long prompt leaves half of the
// chunk to the others. Drafts wait for a step without prompts.
static void step_plan(MoeEngine *engine) {
    int running = 0, reading = 0;
    for (MoeStream *stream = engine->streams; stream && running < engine->options.max_running;
         stream = stream->next, running++)
        reading += moe_stream_reads_prompt(stream);
    int rows = running - reading, chunk = moe_model_info(engine->host.model)->chunk;
    if (rows)
        chunk = MIN(chunk, engine->options.prompt_chunk);
    bool drafts = !reading && !engine->options.no_speculation;
    int budget = chunk;
    engine->input_count = 0;
    for (MoeStream *stream = engine->streams; running--; stream = stream->next) {
        MoeInput *input = &engine->inputs[engine->input_count];
        MoeError error;
        if (stream->ended)
            continue;
        if (!moe_stream_reads_prompt(stream)) {
            MoeStatus status = moe_stream_plan_answer(stream, drafts ? rows : 0, input, &error);
            rows += input_keep(engine, stream, status, &error) - 1;
        } else if (budget > 0) {
            bool shares = --reading && stream->prompt_end - stream->fed > chunk;
            MoeStatus status =
                moe_stream_plan_prompt(stream, MIN(budget, shares ? (chunk + 1) / 2 : chunk), input, &error);
            budget -= input_keep(engine, stream, status, &error);
        }
    }
}

static MoeStatus step_run(MoeEngine *engine, MoeError *error) {
    size_t vocabulary = moe_model_info(engine->host.model)->vocabulary, rows = 0;
    for (int i = 0; i < engine->input_count; i++)
        rows += engine->inputs[i].logit_rows;
    if (!MOE_RESERVE(engine->logits, engine->logit_capacity, MAX(rows, 1) * vocabulary))
        return MOE_FAIL_MEMORY(error);
    float *logits = engine->logits;
    for (int i = 0; i < engine->input_count; i++) {
        engine->inputs[i].logits = logits;
        logits += engine->inputs[i].logit_rows * vocabulary;
    }
    return moe_step(engine->host.model, engine->inputs, engine->input_count, error);
}

// A failed step has changed nothing. The cache gives way first and then the newest request; the rest go on.
static void step_recover(MoeEngine *engine, MoeStatus status, const MoeError *error) {
    if (status != MOE_NO_MEMORY || !engine->host.cache.count)
        moe_stream_fail(engine->owners[engine->input_count - 1], status, error);
    streams_sweep(engine);
    if (status == MOE_NO_MEMORY)
        moe_prefix_cache_clear(&engine->host.cache);
}

int moe_engine_advance(MoeEngine *engine) {
    if (!engine || engine->advancing)
        return moe_engine_pending(engine);
    engine->advancing = true;
    step_plan(engine);
    MoeError error;
    MoeStatus status = engine->input_count ? step_run(engine, &error) : MOE_OK;
    if (status)
        step_recover(engine, status, &error);
    for (int i = 0; !status && i < engine->input_count; i++)
        moe_stream_advance(engine->owners[i], &engine->inputs[i]);
    streams_sweep(engine);
    engine->advancing = false;
    return moe_engine_pending(engine);
}

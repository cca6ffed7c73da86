// The job of /v1/chat/completions and /v1/completions: one or more choices, each a request to the engine.
#pragma once

#include "moecc/chat.h"
#include "runtime/chat/bytes.h"
#include "runtime/server/job.h"
#include "runtime/server/settings.h"

typedef struct MoeCompletion MoeCompletion;

typedef struct {
    MoeCompletion *completion;
    MoeRequest request;
    uint64_t id;       // In the engine.
    MoeTurn *turn;     // In a chat.
    MoePrompt prompt;  // Otherwise, and only in the first choice for each prompt.
    MoeBytes text;     // Likewise.
    size_t characters; // Of the prompt and the text so far.
    json_t *logprobs;  // Those not yet sent.
    const char *finish_reason;
    MoeUsage usage;
} MoeChoice;

struct MoeCompletion {
    MoeJob job;
    const MoeModel *model;
    const char *model_name;
    bool chat;
    json_t *body;
    MoeSettings settings;
    char *schema; // Outside a chat.
    char id[25];
    time_t created;
    MoeChoice choices[MOE_MAX_CHOICES];
    int choice_count, finished_count;
};

// Checks the request, renders and tokenizes its prompts, and keeps a reference to it.
MoeStatus moe_completion_create(const MoeModel *model, const MoeDefaults *defaults, json_t *body, bool chat,
                                MoeJob **job, MoeError *error);

// Queues the choices, and writes the response as their events come.
void moe_completion_start(MoeJob *job, MoeEngine *engine);

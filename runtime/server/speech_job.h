// The job of /v1/audio/speech. The worker makes one speech at a time.
#pragma once

#include "runtime/server/job.h"
#include "runtime/server/settings.h"

// Checks the request, and keeps a reference to it.
MoeStatus moe_speech_job_create(MoeModel *model, const MoeDefaults *defaults, json_t *body, MoeJob **job,
                                MoeError *error);

// A request that needs the model. The worker thread writes its response, and the event loop sends it.
#pragma once

#include "moecc/generate.h"

#include <event2/buffer.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct MoeJob MoeJob;

typedef struct {
    // These two run on the worker thread. A job that does not use the engine does all its work in `start`,
    // and has no `cancel`.
    void (*start)(MoeJob *job, MoeEngine *engine);
    void (*cancel)(MoeJob *job, MoeEngine *engine);
    void (*free)(MoeJob *job);
} MoeJobKind;

typedef struct {
    int code; // The HTTP status; 0 until it is known.
    const char *content_type;
    bool streamed;
    bool finished; // The worker has let go of the job.
} MoeResponse;

// The first member of each kind's own struct.
struct MoeJob {
    const MoeJobKind *kind;
    int wake;              // An eventfd that tells the event loop to look.
    atomic_bool abandoned; // The client has left.

    // The worker's own, until the response is finished.
    MoeJob *next;
    bool ended;
    char summary[96]; // For the log: counts, and never text.

    pthread_mutex_t lock; // For what follows.
    MoeResponse response;
    struct evbuffer *body;
};

// False for want of memory. Free the job with moe_job_free() either way.
bool moe_job_init(MoeJob *job, const MoeJobKind *kind);
void moe_job_free(MoeJob *job);

// For the worker thread. A write gives false for want of memory.
void moe_job_respond(MoeJob *job, int code, const char *content_type, bool streamed);
bool moe_job_write(MoeJob *job, const void *bytes, size_t length);

// Has the event loop send what the streams have written. The worker does so itself, but not at every step.
void moe_job_flush(const MoeJob *job);

// Ends the job with an error: as the response, or as the last event of a stream that has begun.
void moe_job_fail(MoeJob *job, MoeStatus status, const char *message);

// The worker's last use of the job.
void moe_job_finish(MoeJob *job);

// For the event loop: moves what is ready to be sent into `to`.
MoeResponse moe_job_take(MoeJob *job, struct evbuffer *to);

// The thread that runs the model, so that the event loop stays live.
#include "runtime/server/worker.h"

#include "runtime/model/error.h"
#include "runtime/model/profile.h"

#include <stdlib.h>
#include <string.h>

// Waking the event loop and the client takes a core from the model, so fast tokens are sent a few at a time.
static const double flush_seconds = 0.025;

struct MoeWorker {
    MoeEngine *engine;
    pthread_t thread;
    MoeJob *running; // These two are the thread's own.
    double flushed;

    pthread_mutex_t lock; // For what follows.
    pthread_cond_t changed;
    MoeJob *waiting, **waiting_end;
    bool stopping;
};

// The oldest job that has not started, or NULL. While nothing runs, it waits for one or for the stop.
static MoeJob *job_next(MoeWorker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (!worker->waiting && !worker->running && !worker->stopping)
        pthread_cond_wait(&worker->changed, &worker->lock);
    MoeJob *job = worker->waiting;
    if (job && !(worker->waiting = job->next))
        worker->waiting_end = &worker->waiting;
    pthread_mutex_unlock(&worker->lock);
    return job;
}

static void jobs_retire(MoeWorker *worker) {
    for (MoeJob **link = &worker->running, *job = NULL; (job = *link);) {
        if (!job->ended && !job->abandoned) {
            link = &job->next;
            continue;
        }
        if (job->kind->cancel)
            job->kind->cancel(job, worker->engine);
        *link = job->next;
        moe_job_finish(job);
    }
}

static void jobs_flush(MoeWorker *worker) {
    double now = moe_seconds();
    if (now - worker->flushed < flush_seconds)
        return;
    worker->flushed = now;
    for (const MoeJob *job = worker->running; job; job = job->next)
        moe_job_flush(job);
}

static void *worker_run(void *context) {
    MoeWorker *worker = context;
    for (MoeJob *job = NULL; (job = job_next(worker)) || worker->running; jobs_retire(worker)) {
        if (!job) {
            moe_engine_advance(worker->engine);
            jobs_flush(worker);
            continue;
        }
        job->next = worker->running;
        worker->running = job;
        if (!job->abandoned)
            job->kind->start(job, worker->engine);
    }
    return NULL;
}

MoeStatus moe_worker_start(MoeEngine *engine, MoeWorker **worker, MoeError *error) {
    MoeWorker *made = malloc(sizeof *made);
    if (!made)
        return MOE_FAIL_MEMORY(error);
    *made = (MoeWorker){.engine = engine,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .waiting_end = &made->waiting};
    int failure = pthread_create(&made->thread, NULL, worker_run, made);
    if (failure) {
        free(made);
        return MOE_FAIL(error, MOE_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
    }
    *worker = made;
    return MOE_OK;
}

void moe_worker_add(MoeWorker *worker, MoeJob *job) {
    pthread_mutex_lock(&worker->lock);
    *worker->waiting_end = job;
    worker->waiting_end = &job->next;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void moe_worker_stop(MoeWorker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}

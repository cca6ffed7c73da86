// The event loop's side of the jobs: sends their responses, and notices clients that leave.
#include "runtime/server/exchange.h"

#include "runtime/model/profile.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { MAX_PIPELINED_BYTES = 64 << 10 };

// It lasts until the worker has finished the job, and the client has all of the response or has left.
struct MoeExchange {
    MoeExchanges *exchanges;
    MoeExchange *next;
    struct evhttp_request *request; // NULL once the client is served or gone.
    MoeJob *job;                    // NULL once it is finished.
    const char *path;
    double opened;
    bool begun;
};

static void client_left(struct evhttp_connection *connection, void *context) {
    (void)connection;
    MoeExchange *exchange = context;
    // evhttp cuts an unanswered request loose, and leaves it to us.
    if (!evhttp_request_get_connection(exchange->request))
        evhttp_request_free(exchange->request);
    exchange->request = NULL;
    if (exchange->job)
        exchange->job->abandoned = true;
    eventfd_write(exchange->exchanges->wake, 1);
}

static void client_served(struct evhttp_request *request, void *context) {
    MoeExchange *exchange = context;
    const struct timeval *idle_time = &exchange->exchanges->idle_time;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection);
    evhttp_connection_set_closecb(connection, NULL, NULL);
    bufferevent_setwatermark(socket, EV_READ, 0, 0);
    bufferevent_set_timeouts(socket, idle_time, idle_time);
    exchange->request = NULL;
    eventfd_write(exchange->exchanges->wake, 1);
}

// evhttp stops reading until it has a response to write, and so would not see the client leave. This reads
// on, without parsing, and without the timeout for a client that says nothing.
static void client_watch(MoeExchange *exchange) {
    struct evhttp_connection *connection = evhttp_request_get_connection(exchange->request);
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection);
    bufferevent_data_cb on_write = NULL;
    bufferevent_event_cb on_event = NULL;
    void *context = NULL;
    bufferevent_getcb(socket, NULL, &on_write, &on_event, &context);
    bufferevent_setcb(socket, NULL, on_write, on_event, context);
    bufferevent_setwatermark(socket, EV_READ, 0, MAX_PIPELINED_BYTES);
    bufferevent_set_timeouts(socket, NULL, &exchange->exchanges->idle_time);
    bufferevent_enable(socket, EV_READ);
    evhttp_connection_set_closecb(connection, client_left, exchange);
    evhttp_request_set_on_complete_cb(exchange->request, client_served, exchange);
}

bool moe_exchange_open(MoeExchanges *exchanges, struct evhttp_request *request, const char *path,
                       MoeJob *job) {
    MoeExchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        moe_job_free(job);
        return false;
    }
    *exchange = (MoeExchange){
        .exchanges = exchanges, .next = exchanges->first, .request = request, .job = job, .path = path};
    exchange->opened = moe_seconds();
    job->wake = exchanges->wake;
    exchanges->first = exchange;
    exchanges->working++;
    client_watch(exchange);
    return true;
}

static void response_send(MoeExchange *exchange, MoeResponse response, struct evbuffer *body) {
    struct evhttp_request *request = exchange->request;
    if (!exchange->begun) {
        exchange->begun = true;
        evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", response.content_type);
        if (response.streamed)
            evhttp_send_reply_start(request, response.code, NULL);
    }
    if (!response.streamed) {
        evhttp_send_reply(request, response.code, NULL, body);
        return;
    }
    evhttp_send_reply_chunk(request, body);
    if (response.finished)
        evhttp_send_reply_end(request);
}

static void exchange_log(const MoeExchange *exchange, int code) {
    double seconds = moe_seconds() - exchange->opened;
    const MoeJob *job = exchange->job;
    if (job->abandoned)
        fprintf(exchange->exchanges->log, "%s: the client left after %.2f s\n", exchange->path, seconds);
    else
        fprintf(exchange->exchanges->log, "%s: %d in %.2f s%s%s\n", exchange->path, code, seconds,
                *job->summary ? "; " : "", job->summary);
}

static void exchange_flush(MoeExchange *exchange) {
    MoeExchanges *exchanges = exchange->exchanges;
    MoeResponse response = moe_job_take(exchange->job, exchanges->scratch);
    if (exchange->request && (response.streamed || response.finished))
        response_send(exchange, response, exchanges->scratch);
    evbuffer_drain(exchanges->scratch, evbuffer_get_length(exchanges->scratch));
    if (!response.finished)
        return;
    if (exchanges->log)
        exchange_log(exchange, response.code);
    moe_job_free(exchange->job);
    exchange->job = NULL;
    exchanges->working--;
}

void moe_exchanges_flush(MoeExchanges *exchanges) {
    eventfd_read(exchanges->wake, &(eventfd_t){0});
    for (MoeExchange **link = &exchanges->first, *exchange = NULL; (exchange = *link);) {
        if (exchange->job)
            exchange_flush(exchange);
        if (exchange->job || exchange->request) {
            link = &exchange->next;
        } else {
            *link = exchange->next;
            free(exchange);
        }
    }
}

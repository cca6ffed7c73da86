// A chat turn through the C API, on chat_model.py's model.
#include "allocations.h"

#include <moecc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const char json[] =
    "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}], \"tool_choice\": \"required\","
    " \"tools\": [{\"type\": \"function\", \"function\": {\"name\": \"rest\"}}]}";

static MoeModel *model;

typedef struct {
    MoeTurn *turn;
    MoeStatus status;
} Reading;

static bool answer_listen(void *context, const MoeEvent *event) {
    Reading *reading = context;
    MoeReply added;
    reading->status = moe_turn_read(reading->turn, event, &added, NULL);
    return reading->status == MOE_OK;
}

static MoeStatus turn_answer(Reading *reading) {
    MoeStatus status = moe_turn_create(model, json, strlen(json), &reading->turn, NULL);
    if (status)
        return status;
    MoeRequest request = {.listener = answer_listen, .context = reading};
    moe_turn_fill_request(reading->turn, &request);
    MoeEngine *engine = NULL;
    if (!(status = moe_engine_create(model, NULL, &engine, NULL)))
        status = moe_engine_add(engine, &request, NULL, NULL);
    while (!status && moe_engine_advance(engine))
        continue;
    moe_engine_free(engine);
    return status ? status : reading->status;
}

static void any_failed_allocation_gives_a_status_or_the_call(void **state) {
    (void)state;
    while (allocations_fail_in_turn()) {
        Reading reading = {0};
        MoeStatus status = turn_answer(&reading);
        if (status != MOE_NO_MEMORY || !allocation_has_failed()) {
            assert_int_equal(status, MOE_OK);
            assert_non_null(strstr(moe_turn_prompt(reading.turn).bytes, "user\nHi<|im_end|>"));
            MoeReply reply = moe_turn_reply(reading.turn);
            assert_int_equal(reply.call_count, 1);
            assert_string_equal(reply.calls[0].name, "rest");
            assert_string_equal(reply.calls[0].arguments, "{}");
        }
        moe_turn_free(reading.turn);
    }
}

static void misuse_gives_a_status(void **state) {
    (void)state;
    MoeTurn *turn = NULL;
    assert_int_equal(moe_turn_create(NULL, json, strlen(json), &turn, NULL), MOE_INVALID);
    assert_int_equal(moe_turn_create(model, json, strlen(json) - 1, &turn, NULL), MOE_INVALID);
    assert_int_equal(moe_turn_read(turn, &(MoeEvent){0}, &(MoeReply){0}, NULL), MOE_INVALID);
    assert_int_equal(moe_turn_create(model, json, strlen(json), &turn, NULL), MOE_OK);
    moe_turn_fill_request(turn, NULL);
    assert_int_equal(moe_turn_read(turn, NULL, &(MoeReply){0}, NULL), MOE_INVALID);
    assert_int_equal(moe_turn_read(turn, &(MoeEvent){.text = ""}, NULL, NULL), MOE_INVALID);
    assert_int_equal(moe_turn_read(turn, &(MoeEvent){.length = 1}, &(MoeReply){0}, NULL), MOE_INVALID);
    moe_turn_free(turn);
}

int main(void) {
    if (moe_model_open(moe_program(), &(MoeOptions){.threads = 1}, &model, NULL))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_failed_allocation_gives_a_status_or_the_call),
        cmocka_unit_test(misuse_gives_a_status),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    moe_model_close(model);
    return failed;
}

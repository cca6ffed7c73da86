// Streams a model's greedy continuation of a prompt, through the C API.
//
//     moecc MODEL -o libmodel.so
//     cc generate.c $(pkg-config --cflags moecc) -L. -lmodel -Wl,-rpath,'$ORIGIN' -o generate
#include <moecc.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(MoeStatus status, const char *message) {
    if (status != MOE_OK) {
        fprintf(stderr, "generate: %s\n", message);
        exit(1);
    }
}

static bool event_print(void *context, const MoeEvent *event) {
    check(event->status, event->message);
    fwrite(event->text, 1, event->length, context);
    return fflush(context) == 0;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: generate PROMPT MAX_TOKENS\n", stderr);
        return 2;
    }
    const char *text = arguments[1];
    MoeRequest request = {
        .max_tokens = (int)strtol(arguments[2], NULL, 10), .listener = event_print, .context = stdout};
    MoeError error;
    MoeModel *model = NULL;
    MoeEngine *engine = NULL;
    check(moe_model_open(moe_program(), NULL, &model, &error), error.message);
    check(moe_prompt_from_text(model, text, strlen(text), NULL, &request.prompt, &error), error.message);
    check(moe_engine_create(model, NULL, &engine, &error), error.message);
    check(moe_engine_add(engine, &request, NULL, &error), error.message);
    while (moe_engine_advance(engine) > 0)
        continue;
    putchar('\n');

    moe_engine_free(engine);
    moe_prompt_free(&request.prompt);
    moe_model_close(model);
    return 0;
}

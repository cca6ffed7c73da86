// The driver: checkpoint, graph, plan, C source, and then Clang.
#include "compiler/build/build.h"
#include "compiler/build/depfile.h"
#include "compiler/build/weight_source.h"
#include "compiler/emit/emit.h"
#include "compiler/generation/generation.h"
#include "compiler/jinja/chat_template.h"
#include "compiler/options.h"
#include "compiler/pack/pack.h"
#include "compiler/plan/codec.h"
#include "compiler/support/fail.h"
#include "compiler/support/output.h"
#include "compiler/support/text.h"
#include "compiler/tokenizer/tokenizer.h"

#include <string.h>

// model.c and model both keep their packed weights in model.weights, beside them.
static void weights_write(Plan *plan, const Options *options) {
    int stem = (int)(strlen(options->output) - (options->product == PRODUCT_SOURCE ? strlen(".c") : 0));
    const char *path = text_format("%.*s.weights", stem, options->output);
    for (int i = 0; i < plan->file_count; i++) {
        if (!plan->files[i].packed)
            continue;
        plan->files[i].name = options->embed ? "model.weights" : basename(path);
        pack_weights(plan, options->embed ? output_scratch(path, plan->files[i].name) : output_begin(path));
    }
}

static void compile(const Options *options, const Checkpoint *checkpoint) {
    Graph *graph = graph_infer(checkpoint, options->like);
    Plan *plan = plan_graph(graph, options->quant);
    Speech *speech = speech_read(checkpoint, graph, options->codec);
    if (speech)
        codec_plan(plan, speech->codec);
    Tokenizer *tokenizer = tokenizer_read(checkpoint);
    Program program = {
        .plan = plan,
        .tokenizer = tokenizer,
        .generation = generation_read(checkpoint, graph, tokenizer),
        .chat = chat_template_read(checkpoint, tokenizer),
        .speech = speech,
        .mpi = options->mpi,
    };

    // Whatever can be refused is refused before the weights are packed, which may take minutes.
    const Toolchain *toolchain =
        options->product == PRODUCT_SOURCE ? NULL : toolchain_find(options->target, options->mpi);
    const char *product = output_begin(options->output);
    if (options->depfile)
        depfile_write(options->depfile, options->output);
    weights_write(plan, options);
    program.weight_source = weight_source_describe(options, checkpoint, plan);

    const char *source = toolchain ? output_scratch(options->output, "model.c") : product;
    FILE *out = output_open(source);
    emit_program(out, &program);
    output_close(out, options->output);

    if (toolchain)
        build_binary(toolchain, options, source, product);
    if (options->embed)
        weight_source_embed(program.weight_source, product);
    outputs_commit();
}

int main(int count, char **arguments) {
    Options options = options_parse(count, arguments);
    Checkpoint *checkpoint = checkpoint_open(options.model, options.settings, options.setting_count);
    if (options.inspect) {
        inspect_print(stdout, checkpoint, options.like, options.codec, options.quant, options.format);
        output_close(stdout, "standard output");
    } else if (checkpoint->names_only) {
        fail("%s: an index alone can only be inspected; name its folder to compile it", options.model);
    } else {
        compile(&options, checkpoint);
    }
    return 0;
}

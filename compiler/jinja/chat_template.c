// A checkpoint's chat template, parsed ahead of time for the program.
#include "compiler/jinja/chat_template.h"

#include "compiler/support/memory.h"
#include "compiler/support/text.h"

struct ChatTemplate {
    const char *failure;
};

ChatTemplate *chat_template_read(const Checkpoint *checkpoint, const Tokenizer *tokenizer) {
    (void)checkpoint;
    ChatTemplate *template = NEW(ChatTemplate);
    template->failure = tokenizer ? "chat templates are not read yet" : "the checkpoint has no tokenizer";
    return template;
}

void chat_template_emit(FILE *out, const ChatTemplate *template) {
    fputs("#include \"runtime/chat/tables.h\"\n\nstatic const MoeChat chat = {.failure = ", out);
    text_print_c_string(out, template->failure);
    fputs("};\n", out);
}

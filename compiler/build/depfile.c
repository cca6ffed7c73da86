// Writes a Make rule, as `cc -MD` does, from an output to the files that were read for it.
#include "compiler/build/depfile.h"

#include "compiler/support/fail.h"
#include "compiler/support/file.h"
#include "compiler/support/output.h"

#include <string.h>

static void name_print(FILE *out, const char *name) {
    if (strpbrk(name, "\r\n"))
        fail("%s: a dependency file cannot hold a name with a line break; rename it, or drop --depfile",
             name);
    for (const char *at = name; *at; at++) {
        // A backslash is special only in a run that leads up to a special character.
        char next = at[strspn(at, "\\")];
        if (next && strchr(" \t#:", next))
            fputc('\\', out);
        if (*at == '$')
            fputc('$', out);
        fputc(*at, out);
    }
}

void depfile_write(const char *path, const char *output) {
    int count = 0;
    const char **inputs = file_inputs(&count);
    FILE *out = output_open(output_begin(path));
    name_print(out, output);
    fputc(':', out);
    for (int i = 0; i < count; i++) {
        fputs(" \\\n  ", out);
        name_print(out, inputs[i]);
    }
    fputc('\n', out);
    // With an empty rule of its own, an input that has gone causes a rebuild and not an error.
    for (int i = 0; i < count; i++) {
        name_print(out, inputs[i]);
        fputs(":\n", out);
    }
    output_close(out, path);
}

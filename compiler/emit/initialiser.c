// C initialisers, laid out as a person would: on one line if they fit, and otherwise one member to a line.
#include "compiler/emit/initialiser.h"

#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_COLUMNS = 100, INDENT = 4 };

void initialiser_append(Initialiser *initialiser, const char *value) {
    APPEND(initialiser->items, initialiser->count, value);
}

void initialiser_add(Initialiser *initialiser, const char *name, const char *value) {
    if (value)
        initialiser_append(initialiser, text_format(".%s = %s", name, value));
}

void initialiser_add_int(Initialiser *initialiser, const char *name, int64_t value) {
    initialiser_add(initialiser, name, value ? text_format("%" PRId64, value) : NULL);
}

void initialiser_add_float(Initialiser *initialiser, const char *name, double value) {
    initialiser_add(initialiser, name, value != 0 ? float_text(value) : NULL);
}

void initialiser_add_flag(Initialiser *initialiser, const char *name, int value) {
    initialiser_add(initialiser, name, value ? "true" : NULL);
}

const char *float_text(double value) {
    float narrow = (float)fmax(-FLT_MAX, fmin(value, FLT_MAX));
    if (narrow == truncf(narrow) && fabsf(narrow) < 1e7F)
        return text_format("%.0f", narrow);
    for (int digits = 1;; digits++) {
        const char *text = text_format("%.*g", digits, narrow);
        if (strtof(text, NULL) == narrow)
            return text_format("%s%sF", text, strpbrk(text, ".e") ? "" : ".0");
    }
}

static char *indented_append(char *to, const char *text) {
    for (; *text; text++) {
        *to++ = *text;
        if (*text == '\n')
            to = (char *)memset(to, ' ', INDENT) + INDENT;
    }
    return to;
}

const char *initialiser_text(const Initialiser *initialiser) {
    if (!initialiser->count)
        return NULL;
    size_t length = 0;
    for (int i = 0; i < initialiser->count; i++)
        length += strlen(initialiser->items[i]) + strlen(", ");
    bool broken = length > LINE_COLUMNS;
    char *text = allocate((length + 2) * (INDENT + 1), 1), *to = stpcpy(text, "{"), *line = NULL;
    for (int i = 0; i < initialiser->count; i++) {
        const char *item = initialiser->items[i];
        // Plain values fill their lines; a structure has a line of its own.
        bool alone = strchr(item, '{'),
             fits = line && (size_t)(to - line) + strlen(item) < LINE_COLUMNS - INDENT;
        if (broken && (alone || !fits)) {
            to = indented_append(to, i ? ",\n" : "\n");
            line = alone ? NULL : to;
        } else if (i) {
            to = stpcpy(to, ", ");
        }
        to = indented_append(to, item);
    }
    stpcpy(to, broken ? ",\n}" : "}");
    return text;
}

void constant_emit(FILE *out, const char *type, const char *name, const char *value) {
    int used = fprintf(out, "static const %s %s =", type, name);
    value = value ? value : "{0}";
    bool fits = (size_t)used + strcspn(value, "\n") <= LINE_COLUMNS + 2 * INDENT;
    fprintf(out, "%s%s;\n\n", fits ? " " : "\n    ", value);
}

// JSON as Python writes and reads it, on cJSON.
#include "compiler/support/json.h"

#include "compiler/support/fail.h"
#include "compiler/support/file.h"
#include "compiler/support/memory.h"
#include "compiler/support/text.h"

#include <string.h>

enum { JSON_FILE_LIMIT = 256 << 20 };

static void *node_allocate(size_t size) {
    return allocate(size, 1);
}

static void node_keep(void *node) {
    (void)node;
}

static bool replace_at(const char **from, char **to, const char *word, const char *replacement) {
    if (!text_starts_with(*from, word))
        return false;
    *from += strlen(word);
    *to = stpcpy(*to, replacement);
    return true;
}

// A copy in which what Python writes and cJSON cannot take is respelled.
static char *python_respell(const char *from, size_t length) {
    char *text = allocate(length + length / 3 + 1, 1), *to = text;
    for (bool in_string = false; *from;) {
        if (in_string && *from == '\\') {
            if (replace_at(&from, &to, "\\u0000", "\xC0\x80"))
                continue;
            if (from[1])
                *to++ = *from++;
        } else if (*from == '"') {
            in_string = !in_string;
        } else if (!in_string && (*from == 'I' || *from == 'N') &&
                   (replace_at(&from, &to, "Infinity", "1e999") || replace_at(&from, &to, "NaN", "null"))) {
            continue;
        }
        *to++ = *from++;
    }
    return text;
}

cJSON *json_parse(const char *source, const char *text, size_t length) {
    if (memchr(text, '\0', length))
        fail("%s: is not JSON text, since it holds NUL bytes; save it as UTF-8", source);
    const char *respelled = python_respell(memcpy(allocate(length + 1, 1), text, length), length),
               *end = respelled;
    cJSON_InitHooks(&(cJSON_Hooks){node_allocate, node_keep});
    cJSON *root = cJSON_ParseWithOpts(respelled, &end, true);
    if (root)
        return root;
    if (text_starts_with(respelled, "version https://git-lfs"))
        fail("%s: is a Git LFS pointer, not the file itself; run `git lfs pull`", source);
    int line = 1;
    for (const char *at = respelled; at < end; at++)
        line += *at == '\n';
    if (!*end)
        fail("%s: line %d: the JSON ends too early; download the file again", source, line);
    fail("%s: line %d: invalid JSON near `%.*s`", source, line,
         (int)strcspn(text_format("%.24s", end), "\r\n"), end);
}

cJSON *json_read(const char *path) {
    size_t length = 0;
    const char *text = file_read(path, JSON_FILE_LIMIT, &length);
    return json_parse(path, text, length);
}

const cJSON *json_member(const cJSON *object, const char *key) {
    const cJSON *found = NULL;
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member; member = member->next)
        if (text_equals(member->string, key))
            found = member;
    return cJSON_IsNull(found) ? NULL : found;
}

int json_integer_within(const char *source, const char *what, const cJSON *value, int lowest, int highest) {
    if (!cJSON_IsNumber(value) || value->valuedouble != value->valueint || value->valueint < lowest ||
        value->valueint > highest)
        fail("%s: %s must be a whole number from %d to %d", source, what, lowest, highest);
    return value->valueint;
}

char *json_string_bytes(const char *parsed, size_t *length) {
    char *bytes = allocate(strlen(parsed) + 1, 1), *to = bytes;
    while (*parsed)
        if (*parsed == '\xC0' && replace_at(&parsed, &to, "\xC0\x80", ""))
            to++;
        else
            *to++ = *parsed++;
    *length = (size_t)(to - bytes);
    return bytes;
}

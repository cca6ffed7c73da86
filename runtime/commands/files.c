// The commands' input and output files. The path "-" is standard input or output, and pipes work.
#include "runtime/commands/files.h"

#include "runtime/generate/array.h"
#include "runtime/model/error.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>

const char *moe_file_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

MoeStatus moe_file_open(const char *path, FILE **file, MoeError *error) {
    *file = strcmp(path, "-") == 0 ? fdopen(dup(STDIN_FILENO), "rb") : fopen(path, "rbe");
    return *file ? MOE_OK : MOE_FAIL(error, MOE_INVALID, "%s: %s", moe_file_name(path), strerror(errno));
}

static MoeStatus stream_read(FILE *file, const char *name, char **bytes, size_t *length, MoeError *error) {
    size_t capacity = 0;
    do {
        if (!MOE_RESERVE(*bytes, capacity, *length + BUFSIZ + 1))
            return MOE_FAIL_MEMORY(error);
        *length += fread(*bytes + *length, 1, BUFSIZ, file);
        (*bytes)[*length] = '\0';
        if (ferror(file))
            return MOE_FAIL(error, MOE_INVALID, "%s: %s", name, strerror(errno));
        if (*length > MOE_MAX_INPUT_BYTES)
            return MOE_FAIL(error, MOE_INVALID, "%s is over the limit of %d MiB", name,
                            MOE_MAX_INPUT_BYTES >> 20);
    } while (!feof(file));
    return MOE_OK;
}

static MoeStatus bytes_drop_on(MoeStatus status, char **bytes) {
    if (status) {
        free(*bytes);
        *bytes = NULL;
    }
    return status;
}

MoeStatus moe_file_read(const char *path, char **bytes, size_t *length, MoeError *error) {
    *bytes = NULL;
    *length = 0;
    FILE *file;
    MOE_TRY(moe_file_open(path, &file, error));
    MoeStatus status = stream_read(file, moe_file_name(path), bytes, length, error);
    fclose(file);
    return bytes_drop_on(status, bytes);
}

static MoeStatus text_clean(const char *name, char *text, size_t *length, MoeError *error) {
    size_t kept = 0, line = 1;
    for (size_t at = 0; at < *length;) {
        int32_t character;
        ssize_t size = utf8proc_iterate((const uint8_t *)text + at, (ssize_t)(*length - at), &character);
        if (size < 0)
            return MOE_FAIL(error, MOE_INVALID,
                            "%s, line %zu: the byte 0x%02X is not UTF-8; save the file as UTF-8", name, line,
                            (uint8_t)text[at]);
        bool dropped = (character == 0xFEFF && at == 0) || (character == '\r' && text[at + 1] == '\n');
        for (ssize_t i = 0; i < size && !dropped; i++)
            text[kept++] = text[at + i];
        line += character == '\n';
        at += size;
    }
    text[ *length = kept] = '\0';
    return MOE_OK;
}

MoeStatus moe_file_read_text(const char *path, char **text, size_t *length, MoeError *error) {
    MOE_TRY(moe_file_read(path, text, length, error));
    return bytes_drop_on(text_clean(moe_file_name(path), *text, length, error), text);
}

MoeStatus moe_file_read_json(const char *path, json_t **json, MoeError *error) {
    char *text;
    size_t length;
    MOE_TRY(moe_file_read_text(path, &text, &length, error));
    json_error_t fault;
    *json = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    free(text);
    return *json
               ? MOE_OK
               : MOE_FAIL(error, MOE_INVALID, "%s, line %d: %s", moe_file_name(path), fault.line, fault.text);
}

MoeStatus moe_json_print(json_t *json, MoeError *error) {
    if (!json)
        return MOE_FAIL_MEMORY(error);
    int failed = json_dumpf(json, stdout, JSON_REAL_PRECISION(9));
    json_decref(json);
    if (failed || putchar('\n') == EOF)
        return MOE_FAIL(error, MOE_INVALID, "standard output: %s", strerror(errno));
    return MOE_OK;
}

void moe_text_print(FILE *out, const char *text, size_t length) {
    if (!isatty(fileno(out))) {
        fwrite(text, 1, length, out);
        return;
    }
    for (const uint8_t *at = (const uint8_t *)text, *end = at + length; at < end; at++) {
        bool high_control = at[0] == 0xC2 && at + 1 < end && at[1] < 0xA0;
        at += high_control;
        if (high_control || *at == 0x7F || (*at < ' ' && !(*at == '\n' || *at == '\t')))
            fprintf(out, "\\x%02X", *at);
        else
            fputc(*at, out);
    }
}

// A signal handler can reach nothing but a global. Only the commands come here, never a library's host.
static const char *volatile unfinished;

static void unfinished_remove(int number) {
    if (unfinished)
        unlink(unfinished);
    raise(number);
}

static void signals_watch(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    struct sigaction action = {.sa_handler = unfinished_remove, .sa_flags = SA_RESETHAND}, before;
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}

static FILE *temporary_open(MoeOutput *output, bool exists) {
    output->target = exists ? realpath(output->path, NULL) : strdup(output->path);
    if (!output->target || asprintf(&output->temporary, "%s.%d.partial", output->target, getpid()) < 0) {
        output->temporary = NULL;
        return NULL;
    }
    signals_watch();
    FILE *file = fopen(output->temporary, "wbxe");
    unfinished = file ? output->temporary : NULL;
    return file;
}

MoeStatus moe_output_open(MoeOutput *output, const char *path, MoeError *error) {
    *output = (MoeOutput){.path = path};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return MOE_FAIL(error, MOE_INVALID, "the output is not text; send it to a file or a pipe");
        *output = (MoeOutput){.file = stdout, .path = "standard output"};
    } else {
        output->file = exists && !S_ISREG(old.st_mode) ? fopen(path, "wbe") : temporary_open(output, exists);
    }
    if (output->file)
        return MOE_OK;
    moe_error_write(error, "%s: %s", path, strerror(errno));
    free(output->target);
    free(output->temporary);
    return MOE_INVALID;
}

MoeStatus moe_output_write(MoeOutput *output, const void *bytes, size_t length, MoeError *error) {
    if (fwrite(bytes, 1, length, output->file) != length)
        return MOE_FAIL(error, MOE_INVALID, "%s: %s", output->path, strerror(errno));
    return MOE_OK;
}

MoeStatus moe_output_close(MoeOutput *output, MoeStatus status, MoeError *error) {
    bool failed = ferror(output->file);
    failed |= (output->file == stdout ? fflush(stdout) : fclose(output->file)) != 0;
    if (!status && (failed || (output->temporary && rename(output->temporary, output->target))))
        status = MOE_FAIL(error, MOE_INVALID, "%s: %s", output->path, strerror(errno));
    if (status && output->temporary)
        unlink(output->temporary);
    unfinished = NULL;
    free(output->target);
    free(output->temporary);
    return status;
}

// The commands' input and output files. The path "-" is standard input or output, and pipes work.
#pragma once

#include "moecc/model.h"

#include <jansson.h>
#include <stdio.h>

enum { MOE_MAX_INPUT_BYTES = 1 << 30 };

// For messages: the path, or "standard input".
const char *moe_file_name(const char *path);

MoeStatus moe_file_open(const char *path, FILE **file, MoeError *error);

// The bytes as they are, with a NUL after them, for the caller to free.
MoeStatus moe_file_read(const char *path, char **bytes, size_t *length, MoeError *error);

// The same for UTF-8 text as editors save it: a byte-order mark is dropped and CRLF becomes LF.
MoeStatus moe_file_read_text(const char *path, char **text, size_t *length, MoeError *error);

MoeStatus moe_file_read_json(const char *path, json_t **json, MoeError *error);

// Prints one line of JSON to standard output and drops the reference. NULL stands for a failed allocation.
MoeStatus moe_json_print(json_t *json, MoeError *error);

// On a terminal, control characters other than line ends and tabs are shown as \xNN, not obeyed.
void moe_text_print(FILE *out, const char *text, size_t length);

// A file that appears whole or not at all, also after Ctrl-C. One may be open at a time.
typedef struct {
    FILE *file;
    const char *path;
    char *target, *temporary; // Both NULL when it is written in place, as a pipe or device is.
} MoeOutput;

MoeStatus moe_output_open(MoeOutput *output, const char *path, MoeError *error);
MoeStatus moe_output_write(MoeOutput *output, const void *bytes, size_t length, MoeError *error);

// Keeps the file if `status` is MOE_OK and every write worked. Returns `status`, or else its own failure.
MoeStatus moe_output_close(MoeOutput *output, MoeStatus status, MoeError *error);

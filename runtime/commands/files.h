// The commands' input and output files. The path "-" is standard input or output, and pipes work.
#pragma once

#include "moecc/model.h"

#include <jansson.h>
#include <stdio.h>

enum { MOE_MAX_INPUT_BYTES = 1 << 30 };

// The bytes as they are, with a NUL after them, for the caller to free.
MoeStatus moe_file_read(const char *path, char **bytes, size_t *length, MoeError *error);

// The same for UTF-8 text as editors save it: a byte-order mark is dropped and CRLF becomes LF.
MoeStatus moe_file_read_text(const char *path, char **text, size_t *length, MoeError *error);

MoeStatus moe_file_read_json(const char *path, json_t **json, MoeError *error);

// Prints one line of JSON to standard output and drops the reference. NULL stands for a failed allocation.
MoeStatus moe_json_print(json_t *json, MoeError *error);

// A file that appears whole or not at all, also when the program is killed.
typedef struct {
    FILE *file;
    const char *path;
    char *target; // The name that it will get; NULL when it is written in place, as a pipe or device is.
} MoeOutput;

MoeStatus moe_output_open(MoeOutput *output, const char *path, MoeError *error);

// Keeps the file if `status` is MOE_OK and every write worked. Returns `status`, or else its own failure.
MoeStatus moe_output_close(MoeOutput *output, MoeStatus status, MoeError *error);

// Output files that appear whole or not at all. Failure or a signal removes every temporary file.
#pragma once

#include <stdio.h>

// Makes an empty temporary file beside `path` and returns its name. outputs_commit() renames it to `path`.
const char *output_begin(const char *path);

// The same, opened for writing. output_close() fails if any write to it has failed.
FILE *output_open(const char *path);
void output_close(FILE *file, const char *path);

void outputs_commit(void);

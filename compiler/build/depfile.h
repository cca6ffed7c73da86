// Writes a Make rule, as `cc -MD` does, from an output to the files that were read for it.
#pragma once

void depfile_write(const char *path, const char *output);

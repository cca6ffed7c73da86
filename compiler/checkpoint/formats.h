// Recognises what users may bring in place of a checkpoint, so that the error can name it.
#pragma once

// Each fails if it knows what the file is or the folder holds, and otherwise returns.
void format_refuse_file(const char *path);
void format_refuse_folder(const char *folder);

// Finds a model by name in the local Hugging Face cache.
#pragma once

// For NAME or NAME@REVISION, gives the snapshot's folder and its commit, or NULL if the cache lacks it.
const char *hub_find(const char *name, const char **commit);

// The command that downloads it, or NULL if the hub could have no such name.
const char *hub_download_command(const char *name);

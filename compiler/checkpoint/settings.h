// Applies KEY=VALUE to a config.
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>

// Dots in KEY lead into nested objects. VALUE is JSON, Python's True, False or None, or else plain text.
// Returns whether it replaced a value.
bool setting_apply(cJSON *config, const char *setting);

// An object of only these settings, which spaces separate.
cJSON *settings_parse(const char *settings);

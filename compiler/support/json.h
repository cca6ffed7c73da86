// JSON as Python writes and reads it, on cJSON.
#pragma once

#include <cjson/cJSON.h>
#include <stddef.h>

// Accepts a byte-order mark, Infinity and NaN (as null). An error names `source` and the line.
cJSON *json_parse(const char *source, const char *text, size_t length);
cJSON *json_read(const char *path);

// The last member with exactly this key; NULL if there is none, it is null, or `object` is no object.
const cJSON *json_member(const cJSON *object, const char *key);

// Fails, naming `source` and `what`, unless `value` is a whole number within the bounds.
int json_integer_within(const char *source, const char *what, const cJSON *value, int lowest, int highest);

// cJSON would cut a string at \u0000, so parsed strings hold it as the bytes C0 80. This gives the true
// bytes.
char *json_string_bytes(const char *parsed, size_t *length);

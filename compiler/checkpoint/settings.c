// Applies KEY=VALUE to a config.
#include "compiler/checkpoint/settings.h"

#include "compiler/support/fail.h"
#include "compiler/support/json.h"
#include "compiler/support/text.h"

#include <string.h>

static cJSON *value_parse(const char *setting, const char *text) {
    if (*text && strchr("{[\"", *text))
        return json_parse(text_format("--set %s", setting), text, strlen(text));
    if (text_equals(text, "True") || text_equals(text, "False"))
        return cJSON_CreateBool(*text == 'T');
    if (text_equals(text, "None"))
        return cJSON_CreateNull();
    cJSON *value = cJSON_ParseWithOpts(text, NULL, true);
    return value ? value : cJSON_CreateString(text);
}

static cJSON *member_replace(cJSON *object, const char *key, cJSON *value) {
    for (cJSON *member = object->child, *next; member; member = next) {
        next = member->next;
        if (text_equals(member->string, key))
            cJSON_DetachItemViaPointer(object, member);
    }
    cJSON_AddItemToObject(object, key, value);
    return value;
}

bool setting_apply(cJSON *config, const char *setting) {
    char *value = text_format("%s", setting), *path = strsep(&value, "=");
    bool known = false;
    for (cJSON *object = config; path;) {
        const char *key = strsep(&path, ".");
        if (!value || !*key)
            fail("--set %s: expected KEY=VALUE, as in --set rope_theta=10000", setting);
        known = json_member_or_null(object, key);
        cJSON *member = (cJSON *)json_member(object, key);
        if (path && member && !cJSON_IsObject(member))
            fail("--set %s: %s is not an object, so give its whole value", setting, key);
        object = path && member
                     ? member
                     : member_replace(object, key, path ? cJSON_CreateObject() : value_parse(setting, value));
    }
    return known;
}

cJSON *settings_parse(const char *settings) {
    cJSON *object = json_parse("settings", "{}", 2);
    for (char *rest = text_format("%s", settings ? settings : ""); rest && *rest;)
        setting_apply(object, strsep(&rest, " "));
    return object;
}

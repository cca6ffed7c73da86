// Reads the limits of a process's cgroups.
#include "runtime/system/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t LimitReader(const char *folder);

static uint64_t least(uint64_t one, uint64_t other) {
    return one < other ? one : other;
}

// The number that a file holds as its word at `index`. "max", -1 and a missing file all mean no limit.
static uint64_t number_read(const char *folder, const char *name, int index) {
    char path[2 * PATH_MAX], words[2][32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    int count = fscanf(file, "%31s %31s", words[0], words[1]);
    fclose(file);
    long long number = index < count ? strtoll(words[index], NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : UINT64_MAX;
}

static uint64_t memory_read(const char *folder) {
    return least(least(number_read(folder, "memory.max", 0), number_read(folder, "memory.high", 0)),
                 number_read(folder, "memory.limit_in_bytes", 0));
}

static uint64_t cores_read(const char *folder) {
    uint64_t quota = least(number_read(folder, "cpu.max", 0), number_read(folder, "cpu.cfs_quota_us", 0));
    uint64_t period = least(number_read(folder, "cpu.max", 1), number_read(folder, "cpu.cfs_period_us", 0));
    return quota == UINT64_MAX ? quota : (quota - 1) / period + 1;
}

static bool list_contains(char *list, const char *name) {
    while (list)
        if (strcmp(strsep(&list, ","), name) == 0)
            return true;
    return false;
}

// A container may see its own cgroup as the root, so the walk goes on past folders that are not there.
static uint64_t ancestors_limit(const char *root, const char *hierarchy, char *group, LimitReader *read) {
    uint64_t limit = UINT64_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/%s%s", root, hierarchy, group) < PATH_MAX)
            limit = least(limit, read(folder));
    }
    return limit;
}

// Each line is NUMBER:CONTROLLERS:GROUP. Version 2 has one hierarchy, and names no controller.
static uint64_t groups_limit(const char *membership, const char *root, const char *controller,
                             LimitReader *read) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return UINT64_MAX;
    uint64_t limit = UINT64_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group)
            continue;
        const char *hierarchy = *controllers ? controller : "";
        if (list_contains(controllers, hierarchy))
            limit = least(limit, ancestors_limit(root, hierarchy, group, read));
    }
    fclose(file);
    return limit;
}

uint64_t moe_cgroup_memory(const char *membership, const char *root) {
    return groups_limit(membership, root, "memory", memory_read);
}

uint64_t moe_cgroup_cores(const char *membership, const char *root) {
    return groups_limit(membership, root, "cpu", cores_read);
}

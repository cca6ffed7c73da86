// Runs other programs, by argument vector and never through a shell.
#pragma once

typedef struct {
    const char **words;
    int count;
} Command;

void command_add_list(Command *command, const char *const *words);
#define COMMAND_ADD(command, ...) command_add_list(command, (const char *const[]){__VA_ARGS__, NULL})

// The first line that the command prints. NULL, with errno set, if it cannot be started.
char *command_ask(const Command *command);

// Runs as many at a time as there are cores. Returns NULL, or how the first one to fail ended.
const char *commands_run(const Command *commands, int count);

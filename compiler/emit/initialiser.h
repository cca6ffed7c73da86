// C initialisers, laid out as a person would: on one line if they fit, and otherwise one member to a line.
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef struct {
    const char **items;
    int count;
} Initialiser;

// Each leaves out a member that is zero or NULL, as C will fill that in.
void initialiser_add(Initialiser *initialiser, const char *name, const char *value);
void initialiser_add_int(Initialiser *initialiser, const char *name, int64_t value);
void initialiser_add_float(Initialiser *initialiser, const char *name, double value);
void initialiser_add_flag(Initialiser *initialiser, const char *name, int value);

// An array's next element.
void initialiser_append(Initialiser *initialiser, const char *value);

// NULL if there is no member.
const char *initialiser_text(const Initialiser *initialiser);

// The shortest literal that gives the same f32.
const char *float_text(double value);

// Defines a static constant. A `value` of NULL is all zeros.
void constant_emit(FILE *out, const char *type, const char *name, const char *value);

/* Turns mangled C++ names into readable ones. */
#pragma once

/* The caller frees the result. It is NULL if `name` isn't a mangled name, or is too long to demangle safely. */
char *cg_demangle(const char *name);

#pragma once

/* The proxy's firstfault_original, once that is loaded. */
typedef const void *original_call(const void *address, const char **name);
extern original_call *find_original;

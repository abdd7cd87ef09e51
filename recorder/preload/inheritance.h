/* The environment for a program that the job starts: with this library wherever it can load, and nowhere else.
 *
 * Jobs replace LD_PRELOAD and LD_LIBRARY_PATH freely, so our entries are put back at their ends. Nothing here
 * allocates or takes a lock, since it runs after fork and vfork. */
#pragma once

#include <alloca.h>
#include <stdbool.h>
#include <stddef.h>

struct inheritance {
  char *const *given;
  size_t count;
  const char *preload, *library_path; /* their values, or NULL */
  bool adds_preload, drops_preload, adds_folder;
  size_t room; /* 0 if nothing changes */
};

struct inheritance inheritance_plan(char *const *given);
char *const *inheritance_build(const struct inheritance *plan, void *room);

/* The result lives on the caller's stack. */
#define INHERITED(variables)                                              \
  __extension__({                                                         \
    struct inheritance plan = inheritance_plan(variables);                \
    plan.room ? inheritance_build(&plan, alloca(plan.room)) : plan.given; \
  })

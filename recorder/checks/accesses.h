/* Holds each use of a tensor against its lifetime, and against its latest uses on other streams. */
#pragma once

#include "spans.h"

/* Without the lock. `time` is from before the work was queued, since an operator may itself wait for its stream. */
void accesses_add(CUstream stream, bool captured, uint64_t time, const struct launch_site *site, const struct use *uses,
                  size_t count);

/* With the lock. */
void accesses_note_free(const struct block *block);

/* The pool of the graph that is being captured, or 0 if its tensors are PyTorch's to place. */
uint64_t capture_pool(void);

/* Without the lock. The calling thread's place, for work that has no record. `name` is copied only once. */
struct launch_site site_of(const char *name);

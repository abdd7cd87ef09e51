/* Where the proxy's hooks meet `--check`. Without it, each of these costs one branch. Call them without the lock. */
#pragma once

#include <stdbool.h>

#include "cuda_api.h"
#include "hot.h"
#include "page.h"

extern bool checks_are_on, checks_memory;

#define WHEN_CHECKING_MEMORY(call) (RARELY(checks_memory) ? call : (void)0)

/* Carried from before a launch to after it. */
struct launch_check {
  struct launch_site site;
  struct margin margins[MARGINS];
  unsigned margin_count;
};

/* The checks have been shown an operator of the calling thread. */
void check_thread_is_watched(void);

struct work;
struct progress;
void check_before(const struct work *work, const struct progress *progress, struct launch_check *check);
void check_after(const struct work *work, const struct progress *progress, struct launch_check *check);

/* What orders streams. Each comes after a call that succeeded; a stream is as hook_stream spells it. */
void order_recorded(CUevent event, CUstream stream);
void order_awaited(CUevent event, CUstream stream);
void order_reached(CUevent event);
void order_forget(CUevent event);
void order_drained(CUstream stream);
void order_all_drained(void);

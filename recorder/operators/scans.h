/* Looks for NaN and infinities. On the CPU that is done at once. For a GPU, an operator's scans share a launch. */
#pragma once

#include "views.h"

struct batch {
  int device;
  struct scans scans;
};

/* Set `device` and `scans.count` to 0 first, and call scans_launch last. `slot` is an offset in the page. */
void scans_add(struct batch *, const struct view *, uint32_t slot, uint32_t serial, uint32_t alarming);
void scans_launch(struct batch *);

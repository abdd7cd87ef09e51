/* The memory that the agent, the recorder and the checks' kernels share. agent/checks/page.py is its twin. */
#pragma once

#include <stdint.h>

#define MARGINS 32
#define POINTERS (MARGINS / 2) /* of one launch, that are looked at */
#define FOREIGN_LAUNCHES 256

/* A launch or an operator, as the fields of an ff_record. One in a graph has no record of its own. */
struct launch_site {
  uint64_t subject, stack, detail, number, stream;
};

struct tensor {
  uint64_t address, size, allocated_at; /* a stack */
};

struct margin {
  uint64_t start, size;
  struct tensor tensor;
};

struct damage {
  struct launch_site site;
  struct margin margin;
  uint32_t first, last; /* bytes of the margin */
  uint32_t is_written, unused;
};

enum violation_kind { FREED_TENSOR = 1, STREAM_RACE, RACE_AFTER_REUSE };

struct violation {
  uint64_t kind, writes, other_writes;
  struct launch_site site, other;
  struct tensor tensor;
  uint64_t freed_at, replayed_at; /* stacks */
};

/* A hand-written kernel, which may have written a tensor out of the dispatcher's sight. */
struct foreign_launch {
  struct launch_site site;
  uint64_t pointers[POINTERS];
};

enum lapse {
  OWN_FAILURE = 1,      /* of one of our launches or allocations */
  UNWATCHED_THREAD = 2, /* It runs PyTorch's kernels, and Python doesn't know it. */
};

struct check_page {
  uint32_t nan_alarm, memory_alarm;
  uint32_t foreign_count;
  uint32_t lapses;   /* enum lapse */
  uint64_t clock;    /* see order.h */
  struct violation violation;
  struct damage damage[MARGINS];
  struct foreign_launch foreign[FOREIGN_LAUNCHES];
  /* From byte 65536, the slots of firstfault_scan. */
};

_Static_assert(sizeof(struct damage) == 96 && sizeof(struct margin) == 40 && sizeof(struct check_page) <= 65536,
               "kernels.ptx and the agent count on these");

extern struct check_page *check_page;

static inline void check_lapsed(enum lapse lapse) { __atomic_or_fetch(&check_page->lapses, lapse, __ATOMIC_RELAXED); }
static inline void check_failed(void) { check_lapsed(OWN_FAILURE); }

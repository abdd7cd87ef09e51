/* GPU memory with unmapped addresses on both sides, cut into blocks. A block holds one tensor at a time. */
#pragma once

#include "checks.h"
#include "use.h"

#define GPU_PAGE (2u << 20) /* the least that the driver maps */
#define ACCESSES 6
#define OTHER_STREAMS 4

struct access {
  uint64_t start, end, time;
  struct launch_site site;
  uint32_t generation;
  int16_t stream;
  uint16_t flags;
};

struct block {
  struct span *span;
  struct block *next; /* in whichever queue it waits */
  uint64_t start, end;
  struct tensor tensor; /* the present one, or the last */
  uint64_t freed_at;    /* a stack */
  uint64_t freed_time;  /* see order.h */
  uint64_t line;        /* that asked for it, hashed */
  uint32_t generation;  /* how many tensors it has held */
  bool is_live, awaits_write;
  CUstream others[OTHER_STREAMS]; /* from record_stream */
  CUevent events[OTHER_STREAMS];
  unsigned other_count; /* which may be more */
  struct access accesses[ACCESSES];
};

/* Where a freed block may be used again. */
struct home {
  int device;
  CUstream stream;
  uint64_t pool; /* of graphs, or 0 */
};

struct span {
  struct home home;
  uint64_t base, size, block_size;
  struct block blocks[];
};

/* Without the lock. NULL if the GPU has no room. */
struct span *span_map(struct home home, uint64_t size, uint64_t block_size);
/* Without the lock, once the GPU has done with it. Its addresses are never used again, so a stale pointer faults. */
void span_unmap(struct span *span);

/* With the lock. The block whose tensor, live or freed, has this byte. */
struct block *block_at(uint64_t address);

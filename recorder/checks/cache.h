/* Blocks that hold no tensor. As in PyTorch's own pool, each is used again only on the stream that it came from, and
 * only once the streams that record_stream named have done with it. Call these without the lock. */
#pragma once

#include "spans.h"

/* A block of at least this size. One of less than a page shares its span. NULL if the GPU has no room. */
struct block *cache_take(struct home home, uint64_t size);
void cache_give(struct block *block);

/* Waits for the device, and gives back to the driver all the memory that it can. It does nothing during a capture. */
void cache_empty(int device);

/* No graph uses this pool any more. */
void cache_retire_pool(uint64_t pool);

/* How many captures and pools of PyTorch's own are open. */
extern int pools_open;

/* With the lock. The fields are as agent/checks/allocator.py reads them. */
extern struct usage {
  struct statistic {
    uint64_t current, peak, allocated, freed;
  } tensors, tensor_bytes, requested_bytes, spans, span_bytes, block_bytes;
} usages[];

static inline void statistic_add(struct statistic *statistic, uint64_t amount) {
  statistic->allocated += amount, statistic->current += amount;
  if (statistic->current > statistic->peak) statistic->peak = statistic->current;
}

static inline void statistic_remove(struct statistic *statistic, uint64_t amount) {
  statistic->freed += amount, statistic->current -= amount;
}

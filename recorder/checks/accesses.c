#include "accesses.h"

#include <stdlib.h>

#include "cache.h"
#include "device_code.h"
#include "order.h"
#include "origin.h"
#include "session.h"
#include "work.h"

/* What a graph's nodes use. Each replay makes the same accesses. */
struct graph_uses {
  uint64_t pool;
  struct table latest; /* a block -> its last entry's index + 1 */
  size_t count, capacity;
  struct graph_use {
    struct access access;
    struct tensor tensor;
    bool is_pooled;
  } *entries;
};

static struct graph_uses *capturing;
static struct table held_by_graphs; /* a tensor's lifetime -> the stack that freed it + 1, as its block moves on */

static uint64_t lifetime_key(struct tensor tensor, uint32_t generation) { return hash_mix(tensor.address, generation) | 1; }

void accesses_note_free(const struct block *block) {
  uint64_t key = lifetime_key(block->tensor, block->generation);
  if (table_get(&held_by_graphs, key)) table_put(&held_by_graphs, key, block->freed_at + 1);
}

static void report(struct violation violation) {
  if (check_page->violation.kind) return;
  check_page->violation = violation;
  __atomic_store_n(&check_page->memory_alarm, 1, __ATOMIC_RELEASE);
}

static bool covers(const struct access *one, const struct access *other) {
  return !(one->flags & PARTLY) && one->start <= other->start && one->end >= other->end;
}

/* Streams often share out a tensor, and one kernel's launches may differ only in an offset that we can't read. */
static bool must_overlap(const struct access *one, const struct access *other) {
  if (!((one->flags | other->flags) & PARTLY)) return one->start < other->end && other->start < one->end;
  if (one->flags & other->flags & POINTER_ONLY) return one->start == other->start && one->site.subject != other->site.subject;
  return covers(one, other) || covers(other, one);
}

static void add(struct block *block, const struct access *access, uint64_t replayed_at) {
  struct access *place = NULL, *oldest = block->accesses;
  for (struct access *earlier = block->accesses; earlier < block->accesses + ACCESSES; earlier++) {
    if (earlier->time < oldest->time) oldest = earlier;
    if (!earlier->time) continue;
    bool is_reused = earlier->generation != access->generation;
    if ((earlier->flags | access->flags) & WRITES && (is_reused || must_overlap(earlier, access)) &&
        !order_holds(earlier->stream, earlier->time, access->stream))
      report((struct violation){is_reused ? RACE_AFTER_REUSE : STREAM_RACE, access->flags & WRITES, earlier->flags & WRITES,
                                access->site, earlier->site, block->tensor, is_reused ? block->freed_at : 0, replayed_at});
    bool is_repeated = earlier->stream == access->stream && earlier->flags == access->flags &&
                       earlier->start == access->start && earlier->end == access->end;
    if (is_reused || is_repeated || (access->flags & WRITES && covers(access, earlier))) earlier->time = 0, place = earlier;
  }
  *(place ? place : oldest) = *access;
}

static void add_to_graph(struct graph_uses *graph, const struct block *block, const struct access *access) {
  uint64_t latest = table_get(&graph->latest, (uintptr_t)block);
  const struct access *last = latest ? &graph->entries[latest - 1].access : NULL;
  if (last && last->generation == access->generation && last->flags == access->flags && last->start == access->start) return;
  if (graph->count == graph->capacity) {
    void *larger = realloc(graph->entries, (2 * graph->capacity + 64) * sizeof *graph->entries);
    if (!larger) return check_failed();
    graph->entries = larger, graph->capacity = 2 * graph->capacity + 64;
  }
  graph->entries[graph->count++] = (struct graph_use){*access, block->tensor, block->span->home.pool != 0};
  table_put(&graph->latest, (uintptr_t)block, graph->count);
  if (!block->span->home.pool) table_put(&held_by_graphs, lifetime_key(block->tensor, block->generation), 1);
}

/* A hand-written kernel is taken to read its pointers, but for a tensor that awaits a write. */
static void note(struct block *block, struct use use, struct access access, bool captured) {
  bool is_written = block->awaits_write;
  block->awaits_write = use.flags & AWAITS_WRITE;
  /* An operator is told of after its end, and may itself have moved a tensor, as cuDNN's LSTM does with its weights. */
  if (use.flags & (AWAITS_WRITE | UNSEEN) || (!block->is_live && block->freed_time >= access.time)) return;
  access.start = use.start, access.generation = block->generation;
  access.end = use.flags & POINTER_ONLY ? block->tensor.address + block->tensor.size : use.start + use.size;
  access.flags = (uint16_t)(use.flags | (use.flags & POINTER_ONLY && is_written ? WRITES : 0));
  if (!block->is_live && !block->span->home.pool)
    report((struct violation){.kind = FREED_TENSOR, .site = access.site, .tensor = block->tensor, .freed_at = block->freed_at});
  else if (captured && capturing) add_to_graph(capturing, block, &access);
  else if (!captured && block->is_live) add(block, &access, 0);
}

void accesses_add(CUstream stream, bool captured, uint64_t time, const struct launch_site *site, const struct use *uses,
                  size_t count) {
  struct access access = {.time = time, .site = *site, .stream = (int16_t)(captured ? UNORDERED : order_stream(stream))};
  access.site.stream = (uintptr_t)stream;
  session_lock();
  for (size_t i = 0; i < count; i++) {
    struct block *block = block_at(uses[i].start);
    if (block) note(block, uses[i], access, captured);
  }
  session_unlock();
}

struct launch_site site_of(const char *name) {
  struct origin origin;
  origin_take(&origin);
  session_lock();
  struct ff_arguments only_origin = {.origin = origin_store(&origin, &session.names, &session.details)};
  struct launch_site site = {name ? name_store(name, &session.names) : 0, stack_store(&origin.stack, &session.names), 0, 0, 0};
  if (only_origin.origin) site.detail = ARENA_ADD(&session.details, FF_ARGUMENTS, {&only_origin, sizeof only_origin});
  session_unlock();
  return site;
}

/* After one of PyTorch's operators. `name` must stay where it is. */
EXPORT void firstfault_operator_used(const char *name, int device, CUstream stream, uint64_t time, const struct use *uses,
                                     size_t count) {
  if (!session_recording() || (unsigned)device >= FF_DEVICES) return;
  bool entered = device_enter(device);
  struct launch_site site = site_of(name);
  accesses_add(stream ? stream : CU_STREAM_LEGACY, stream && stream_capture_state(stream) == CAPTURING, time, &site, uses, count);
  device_leave(entered);
}

uint64_t capture_pool(void) {
  session_lock();
  uint64_t pool = capturing ? capturing->pool : 0;
  session_unlock();
  return pool;
}

EXPORT struct graph_uses *firstfault_capture_begins(uint64_t pool) {
  struct graph_uses *graph = calloc(1, sizeof *graph);
  if (graph) graph->pool = pool;
  session_lock();
  capturing = graph;
  session_unlock();
  return graph;
}

EXPORT void firstfault_capture_ended(void) {
  session_lock();
  if (capturing) table_clear(&capturing->latest, NULL);
  capturing = NULL;
  session_unlock();
}

static uint64_t freed_at(const struct graph_use *use) {
  uint64_t known = table_get(&held_by_graphs, lifetime_key(use->tensor, use->access.generation));
  return known ? known - 1 : 0;
}

/* What a graph allocated, it may also have freed: its pool keeps the memory. */
EXPORT void firstfault_graph_replays(const struct graph_uses *graph, CUstream handle) {
  if (!graph || !session_recording() || (handle && stream_capture_state(handle) != NOT_CAPTURING)) return;
  uint64_t here = site_of(NULL).stack;
  int stream = order_stream(handle = handle ? handle : CU_STREAM_LEGACY);
  session_lock();
  for (const struct graph_use *use = graph->entries; use < graph->entries + graph->count; use++) {
    struct block *block = block_at(use->access.start);
    struct access access = use->access;
    access.time = check_page->clock, access.stream = (int16_t)stream, access.site.stream = (uintptr_t)handle;
    bool is_same = block && block->generation == access.generation;
    if (is_same && block->is_live) add(block, &access, here);
    else if (!use->is_pooled)
      report((struct violation){.kind = FREED_TENSOR, .site = access.site, .tensor = use->tensor,
                                .freed_at = freed_at(use), .replayed_at = here});
  }
  session_unlock();
}

EXPORT void firstfault_graph_ended(struct graph_uses *graph, bool was_last_of_pool) {
  if (!graph) return;
  if (was_last_of_pool && graph->pool) cache_retire_pool(graph->pool);
  free(graph->entries);
  free(graph);
}

#include "graph_replay.h"

#include <stdlib.h>
#include <string.h>

#include "blockers.h"
#include "graph_capture.h"
#include "journal.h"
#include "session.h"

struct replay {
  struct plan plan;
  uint8_t *description; /* the payload of an FF_GRAPH_SHAPE entry */
  size_t size;
  uint64_t published;
  bool edited, slots_stale;
  bool may_wait, was_blocker; /* The second is of its last launch. */
};

static struct table replays;

static enum ff_kind kind_of(int type) {
  switch (type) {
    case CU_NODE_KERNEL: return FF_KERNEL;
    case CU_NODE_MEMCPY: return FF_COPY;
    case CU_NODE_MEMSET: return FF_MEMSET;
    case CU_NODE_HOST: case CU_NODE_EMPTY: case CU_NODE_WAIT_EVENT: case CU_NODE_RECORD_EVENT:
    case CU_NODE_MEM_ALLOC: case CU_NODE_MEM_FREE: return FF_OTHER;
    default: return FF_GRAPH; /* It may run kernels that we don't see. */
  }
}

static struct ff_node describe_node(struct capture *capture, const struct shape_node *node) {
  struct capture_site site = capture_site(capture, node->handle);
  struct ff_node described = {.subject = site.subject, .stack = site.stack, .detail = site.detail, .kind = kind_of(node->type)};
  if (described.kind == FF_KERNEL) {
    struct kernel *kernel = kernel_known(node->kernel.function);
    struct kernel_call call = {node->kernel.function, node->kernel.dimensions, node->kernel.parameters, node->kernel.extra};
    described.subject = kernel_store_name(kernel, &capture->arena);
    described.detail = kernel_store_arguments(kernel, &call, site.origin, &capture->arena);
  }
  return described;
}

static bool may_wait(const struct shape *shape) {
  for (const struct shape_node *node = shape->nodes; node < shape->nodes + shape->node_count; node++) {
    const struct kernel *kernel = node->type == CU_NODE_KERNEL ? kernel_known(node->kernel.function) : NULL;
    bool is_bookkeeping = node->type == CU_NODE_EMPTY || node->type == CU_NODE_RECORD_EVENT ||
                          node->type == CU_NODE_MEM_ALLOC || node->type == CU_NODE_MEM_FREE;
    bool is_transfer = node->type == CU_NODE_MEMCPY || node->type == CU_NODE_MEMSET;
    if (kernel ? kernel->is_blocker : !is_transfer && !is_bookkeeping) return true;
  }
  return !shape->node_count; /* It could not be read. */
}

static void describe(struct replay *replay, const struct shape *shape) {
  free(replay->description);
  replay->description = NULL;
  replay->published = 0;
  replay->edited = false;
  replay->may_wait = may_wait(shape);
  if (session_recording()) journal_add((struct ff_journal){.kind = FF_INSTANTIATED}, NULL);
  struct capture *capture = shape->node_count ? capture_find(shape->graph) : NULL;
  struct ff_graph head = {shape->node_count, shape->edge_count};
  size_t edges_at = sizeof head + head.nodes * sizeof(struct ff_node), arena_at = edges_at + head.edges * sizeof(struct ff_edge);
  uint8_t *bytes = capture ? malloc(arena_at) : NULL;
  if (!bytes) return;
  memcpy(bytes, &head, sizeof head);
  struct ff_node *nodes = (struct ff_node *)(bytes + sizeof head);
  for (uint32_t i = 0; i < head.nodes; i++) {
    nodes[i] = describe_node(capture, &shape->nodes[i]);
    if (i < replay->plan.node_count && replay->plan.marks)
      nodes[i].slot = replay->plan.marks[i].slot, nodes[i].beside = replay->plan.marks[i].beside;
  }
  if (head.edges) memcpy(bytes + edges_at, shape->edges, arena_at - edges_at);
  size_t arena_size = capture->arena.bytes ? capture->arena.end : 0;
  if ((replay->description = malloc(replay->size = arena_at + arena_size))) {
    memcpy(replay->description, bytes, arena_at);
    if (arena_size) memcpy(replay->description + arena_at, capture->arena.bytes, arena_size);
  }
  free(bytes);
}

void replay_forget(CUgraphExec graph) {
  session_lock();
  struct replay *replay = (void *)(uintptr_t)table_take(&replays, (uintptr_t)graph);
  session_unlock();
  if (!replay) return;
  plan_free(&replay->plan);
  free(replay->description);
  free(replay);
}

void replay_register(CUgraphExec graph, const struct shape *shape, struct plan *plan) {
  replay_forget(graph); /* a handle that went with its context */
  struct replay *replay = calloc(1, sizeof *replay);
  if (!replay) return;
  replay->plan = *plan;
  session_lock();
  describe(replay, shape);
  if (!table_put(&replays, (uintptr_t)graph, (uintptr_t)replay)) {
    free(replay->description);
    free(replay);
  }
  session_unlock();
}

void replay_update(CUgraphExec graph, const struct shape *shape) {
  session_lock();
  struct replay *replay = TABLE_POINTER(&replays, graph);
  if (replay) describe(replay, shape);
  session_unlock();
}

void replay_edited(CUgraphExec graph) {
  session_lock();
  struct replay *replay = TABLE_POINTER(&replays, graph);
  if (replay) replay->edited = true;
  session_unlock();
}

struct plan replay_plan(CUgraphExec graph) {
  session_lock();
  const struct replay *replay = TABLE_POINTER(&replays, graph);
  struct plan plan = replay ? replay->plan : (struct plan){0};
  session_unlock();
  return plan;
}

bool replay_may_wait(CUgraphExec graph) {
  const struct replay *replay = TABLE_POINTER(&replays, graph);
  return !replay || replay->may_wait || replay->edited;
}

/* No reset could be queued behind a blocker. Once that has finished, the host can do it. */
static void reset_after_blocker(struct replay *replay) {
  if (replay->was_blocker && !blockers_pending()) {
    for (size_t i = 0; i < replay->plan.slot_count; i++)
      __atomic_store_n(&session.shared->slots[replay->plan.slots[i]], 0, __ATOMIC_SEQ_CST);
    replay->slots_stale = false;
  }
  replay->was_blocker = false;
}

ASIDE void replay_describe(CUgraphExec graph, struct ff_record *record) {
  struct replay *replay = TABLE_POINTER(&replays, graph);
  if (!replay) return;
  if (replay->description && !arena_is_fresh(&session.names, replay->published))
    replay->published = ARENA_ADD(&session.names, FF_GRAPH_SHAPE, {replay->description, replay->size});
  record->subject = replay->published;
  reset_after_blocker(replay);
  record->flags |= (replay->edited ? FF_EDITED : 0) | (replay->slots_stale ? 0 : FF_INNER_MARKS);
  replay->slots_stale = true;
}

ASIDE bool replay_finish(CUgraphExec graph, struct stream *stream, CUstream handle) {
  struct replay *replay = TABLE_POINTER(&replays, graph);
  if (!replay || !replay->plan.slot_count) return false;
  struct plan plan = replay->plan;
  replay->was_blocker = blockers_matter() && replay_may_wait(graph);
  if (mark_replay(stream, handle, plan.slots, plan.slot_count) && (replay = TABLE_POINTER(&replays, graph)))
    replay->slots_stale = false;
  return true;
}

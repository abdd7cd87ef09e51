/* `--check memory`: tells the proxy what each call reads and writes on a GPU. */
#include "agent.h"

enum { BATCH = 64 };

static uint64_t flags_of(const struct call *call, const struct view *view) {
  if (is(call, COLLECTIVE | TAKES_IN)) return UNSEEN; /* A collective runs on a stream of its own. */
  if (is(call, KERNEL | ALLOCATES)) return AWAITS_WRITE;
  bool is_partial = !view->is_dense || (is(call, PARTIAL) && view->roles != MADE);
  return (view->roles & (WRITTEN | MADE) ? WRITES : 0) | (is_partial ? PARTLY : 0);
}

static void send(const struct call *call, int device, const struct use *uses, size_t count) {
  imports.used(is(call, KERNEL) ? NULL : call->operator->name, device, stream_of(device), call->time, uses, count);
  agent_covered(MEMORY_CHECK);
}

static void tell(const struct call *call, uint8_t roles) {
  struct use uses[BATCH];
  size_t count = 0;
  int device = ON_CPU;
  EACH_VIEW(view, call, roles) {
    if (view->device == ON_CPU) continue;
    if (count == BATCH || (count && view->device != device)) send(call, device, uses, count), count = 0;
    uses[count++] = (struct use){view->start, view->end - view->start, flags_of(call, view)};
    device = view->device;
  }
  if (count) send(call, device, uses, count);
}

/* The proxy sees a kernel's own pointers at its launch. */
void memory_before(struct call *call) {
  call->time = imports.page->clock;
  if (is(call, KERNEL)) tell(call, STORED);
}

void memory_after(const struct call *call) {
  if (!is(call, KERNEL) && call->operator->name) tell(call, READ | WRITTEN | MADE);
}

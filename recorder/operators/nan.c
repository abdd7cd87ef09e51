/* `--check nan`: scans what each call makes, and has the alarm raised where a NaN or an infinity matters. That is the
 * loss, a weight, a choice such as `argmax`, or the host. One that is replaced on the way is never heard of. */
#include <math.h>
#include <string.h>

#include "agent.h"
#include "flow.h"

enum { NODES = 1 << 16, INFINITE = HAS_PLUS_INFINITY | HAS_MINUS_INFINITY };

static struct forward {
  int64_t node;
  struct place place;
} forwards[NODES];

/* Until a backward pass, weights are being initialised, and `trunc_normal_` clamps its own infinities. */
static bool trains;

static struct place place_here(void) { return (struct place){imports.running_module ? imports.running_module() : 0, stack_here(), 0}; }

/* A node is numbered inside its operator, or just before the first operator of a custom function. */
static void note_forward(struct place place) {
  int64_t number = (int64_t)imports.next_node() - 1;
  if (number >= 0 && (forwards[number % NODES].node != number || !forwards[number % NODES].place.stack))
    forwards[number % NODES] = (struct forward){number, place};
}

static struct work work_here(const struct call *call) {
  struct work work = {.operator = call->operator->number, .step = *imports.step, .place = call->place};
  work.kind = is(call, ALLOCATES) ? UNWRITTEN_WORK : is(call, TAKES_IN) ? FOUND_WORK : is(call, COLLECTIVE) ? COLLECTIVE_WORK
              : is(call, KERNEL)  ? KERNEL_WORK : OPERATOR_WORK;
  work.is_test = is(call, TESTS) || call->compares_itself;
  work.number_count = (uint8_t)call->number_count;
  memcpy(work.numbers, call->numbers, sizeof work.numbers);
  if (call->node.kind) trains = true, work.node = call->node.kind->number;
  if (call->node.kind && call->node.number >= 0 && forwards[call->node.number % NODES].node == call->node.number)
    work.forward = forwards[call->node.number % NODES].place;
  return work;
}

/* PyTorch passes a Python float on as a tensor, which no operator made. */
static void take_numbers(struct call *call) {
  EACH_VIEW(view, call, READ) {
    if (view->roles != READ || view->device != ON_CPU || view->type != DOUBLE || view->dimensions) continue;
    double number = *(const double *)view->start;
    if (!isfinite(number) && flow_explains(view)) continue;
    if (call->number_count < NUMBERS) call->numbers[call->number_count++] = number;
    view->roles = 0;
  }
}

static void matters(struct writer *writer, struct view view, struct work here, enum end end, uint32_t alarming) {
  if (!float_bits(&view)) return;
  if (!view.value) flow_read(writer, &view, &here);
  here.kind = END_WORK, here.is_test = false, here.number_count = 0;
  flow_add(writer, &view, flow_work(writer, &here, &view, 1), LEAVES, true, end, alarming);
}

static const struct view *source_of(const struct call *call) {
  EACH_VIEW(view, call, READ) return view;
  return NULL;
}

/* A batch from the host is scanned only on the GPU, which is so much quicker. */
static bool takes_batch(const struct call *call, const struct view *source) {
  return source && source->device == ON_CPU && !call->copy.is_cpu && source->type == call->copy.type && !flow_has_value(source->base);
}

static void note_work(struct writer *writer, struct call *call) {
  call->place = place_here(), call->is_noted = true;
  if (call->place.stack & IS_COMPILING) return;
  if (!is(call, TO_HOST)) take_numbers(call);
  struct work here = work_here(call);
  const struct view *source = is(call, COPIES) ? source_of(call) : NULL;
  if (takes_batch(call, source)) here.kind = FOUND_WORK;
  call->is_exact = source && here.kind != FOUND_WORK && source->type == call->copy.type;
  EACH_VIEW(view, call, here.kind == FOUND_WORK ? 0 : READ)
    if (float_bits(view) && !(is(call, KERNEL) && view->roles & WRITTEN && flow_is_unwritten(view->base))) flow_read(writer, view, &here);
  call->work = flow_work(writer, &here, call->views, call->count);
  if (source && source->device != ON_CPU && call->copy.is_cpu) matters(writer, *source, here, HOST_END, HAS_NAN);
  if (is(call, SEEDS) && call->place.stack & MAKES_GRADIENTS) matters(writer, *call->views, here, LOSS_END, HAS_NAN | INFINITE);
  EACH_VIEW(view, call, is(call, TO_HOST | CHOOSES) ? READ : 0) matters(writer, *view, here, is(call, CHOOSES) ? CHOICE_END : HOST_END, HAS_NAN);
}

void nan_before(struct call *call) {
  flow_catch_up(false);
  if (!call->count) return;
  struct writer writer;
  flow_open(&writer, call);
  note_work(&writer, call);
  flow_close(&writer);
}

/* What a copy holds, its source held, unless it is narrower. */
static bool needs_scan(const struct call *call, const struct view *view) {
  const struct view *source = is(call, COPIES) ? source_of(call) : NULL;
  bool is_wider = source && float_bits(source) && float_bits(view) > float_bits(source);
  return !(is(call, PASSES_ON) || view->roles & STATISTIC || ((call->is_exact || is_wider) && !view->is_parameter));
}

static void note_results(struct writer *writer, struct call *call) {
  /* A collective's results come later, on another stream. */
  bool waits = is(call, ALLOCATES | TAKES_IN | COLLECTIVE);
  EACH_VIEW(view, call, waits ? READ | WRITTEN | MADE : 0) flow_leave_to(view->base, call->work);
  EACH_VIEW(view, call, waits ? 0 : WRITTEN | STATISTIC | MADE) {
    bool scans = needs_scan(call, view), is_weight = trains && scans && view->is_parameter;
    if (float_bits(view))
      flow_add(writer, view, call->work, view->roles == MADE ? REPLACES : UPDATES, scans, is_weight ? WEIGHTS_END : NO_END,
               is_weight ? HAS_NAN | INFINITE : 0);
    if (view->roles == MADE) agent_covered(NAN_CHECK);
  }
}

void nan_after(struct call *call) {
  flow_catch_up(true);
  if (!call->count) return;
  struct writer writer;
  flow_open(&writer, call);
  if (!call->is_noted) note_work(&writer, call);
  if (call->work) note_results(&writer, call);
  else flow_forget(call);
  flow_close(&writer);
  if (call->work && !call->node.kind) note_forward(call->place);
}

#include "calls.h"

#include <pthread.h>
#include <stdlib.h>

#include "agent.h"
#include "flow.h"

enum { DEPTH = 32, SEARCHED_RESULTS = 8 };
enum { CPU_TYPE, CUDA_TYPE };                            /* c10::DeviceType */
enum { DTYPE_ARGUMENT = 1, DEVICE_ARGUMENT = 3 };        /* of _to_copy */
enum { MEAN_ARGUMENT = 3, VARIANCE_ARGUMENT, TRAINING }; /* of batch norms */

struct frame {
  const void *key;
  struct call call;
  size_t first_view;
  const struct frame *cover; /* the innermost call that the checks see, which may be this */
  uint64_t python_frame;
  bool is_hidden;
};

struct thread {
  struct frame frames[DEPTH + 1], *top; /* The first is no call's. */
  struct view *views;
  size_t view_count, capacity;
};

/* What an operator's arguments turned out to be. */
struct among {
  bool wrapper, cpu, gpu;
};

bool is_observing;

static _Thread_local struct thread *own;
static pthread_key_t thread_key;

static void end_thread(void *thread) {
  free(((struct thread *)thread)->views), free(thread);
  own = NULL;
}

static __attribute__((constructor)) void prepare_threads(void) { pthread_key_create(&thread_key, end_thread); }

static struct frame *new_frame(const void *key, const struct operator *operator) {
  if (!own && (own = calloc(1, sizeof *own))) own->top = own->frames, pthread_setspecific(thread_key, own);
  if (!own || own->top == own->frames + DEPTH) return NULL;
  own->top[1] = (struct frame){key, {.operator = operator, .node = own->top->call.node}, own->view_count, own->top->cover, 0, false};
  return own->top + 1;
}

static struct call *call_of(struct frame *frame) {
  frame->call.views = own->views + frame->first_view, frame->call.count = own->view_count - frame->first_view;
  return &frame->call;
}

static void drop_views(struct frame *frame) {
  for (; own->view_count > frame->first_view; own->view_count--)
    if (own->views[own->view_count - 1].held) imports.release(own->views[own->view_count - 1].held);
}

static void add_tensor(tensor handle, uint8_t roles, struct among *among) {
  among->wrapper |= is_wrapper(handle);
  if (!is_plain(handle)) return;
  *(is_on_gpu(handle) ? &among->gpu : &among->cpu) = true;
  if (own->view_count == own->capacity) {
    void *larger = realloc(own->views, (2 * own->capacity + 64) * sizeof *own->views);
    if (!larger) return check_lost();
    own->views = larger, own->capacity = 2 * own->capacity + 64;
  }
  struct view *view = &own->views[own->view_count++];
  view->roles = roles, view->held = NULL;
  view_look(view, handle);
  if (roles & (WRITTEN | STATISTIC)) imports.hold(handle, &view->held);
}

static void add_value(const struct ivalue *value, uint8_t roles, struct among *among) {
  if (value->tag == TENSOR_TAG) add_tensor(&value->object, roles, among);
  if (value->tag != layout.list_tag) return;
  for (struct ivalues items = list_items(value); items.begin < items.end; items.begin++) add_value(items.begin, roles, among);
}

static uint8_t roles_of(const struct call *call, const struct ivalue *arguments, uint32_t at) {
  if (at < 64 && call->operator->written >> at & 1) return is(call, OVERWRITES) ? WRITTEN : READ | WRITTEN;
  if (is(call, NORMALIZES) && (at == MEAN_ARGUMENT || at == VARIANCE_ARGUMENT) && arguments[TRAINING].byte) return READ | STATISTIC;
  return is(call, IGNORES_INPUTS) ? 0 : READ;
}

static void note_destination(struct call *call, const struct ivalue *arguments) {
  call->copy.is_cpu = call->views->device == ON_CPU, call->copy.type = call->views->type;
  if (call->operator->written) return;
  if (arguments[DEVICE_ARGUMENT].tag != NONE_TAG) call->copy.is_cpu = arguments[DEVICE_ARGUMENT].byte == CPU_TYPE;
  if (arguments[DTYPE_ARGUMENT].tag != NONE_TAG) call->copy.type = (int32_t)arguments[DTYPE_ARGUMENT].integer;
}

/* Autocast, like a wrapper, calls the operator again, with the tensors that its kernel gets. */
static bool comes_again(const struct call *call, struct among among) {
  return among.wrapper || (among.gpu && is(call, CUDA_AUTOCAST) && imports.autocasts(CUDA_TYPE)) ||
         (among.cpu && is(call, CPU_AUTOCAST) && imports.autocasts(CPU_TYPE));
}

/* Python can run inside one of PyTorch's own operators, as a hook for saved tensors does. That work is the job's. */
static bool is_hidden(struct frame *frame) {
  frame->python_frame = imports.innermost_frame ? imports.innermost_frame() : 0;
  return frame->cover && (is(&frame->cover->call, OPAQUE) || frame->cover->python_frame == frame->python_frame);
}

static void show_start(struct frame *frame) {
  own->top = frame;
  if (!is(&frame->call, KERNEL)) frame->cover = frame;
  if (imports.checks_memory) memory_before(call_of(frame));
  if (imports.checks_nan) nan_before(call_of(frame));
}

void call_open(const void *key, const struct operator *operator, const struct ivalue *arguments) {
  struct frame *frame = new_frame(key, operator);
  if (!frame) return;
  struct call *call = &frame->call;
  /* A gradient reaches its weight through `detach`. */
  if (is(call, DETACHES) && !(call->node.kind && call->node.kind->traits & ACCUMULATES)) return;
  if (is(call, NODE)) call->node = (struct node){operator, -1};
  if ((frame->is_hidden = is(call, NODE) || is_hidden(frame))) return (void)(own->top = frame);
  if (is(call, COMPARES) && arguments[0].object == arguments[1].object) call->compares_itself = true;
  struct among among = {0};
  for (uint32_t at = 0; at < operator->arguments; at++) {
    add_value(&arguments[at], roles_of(call, arguments, at), &among);
    if (arguments[at].tag == layout.real_tag && call->number_count < NUMBERS) call->numbers[call->number_count++] = arguments[at].real;
  }
  if (comes_again(call, among)) return drop_views(frame);
  if (is(call, COPIES) && call_of(frame)->count) note_destination(call, arguments);
  show_start(frame);
}

/* A result in an argument's storage is that argument, or a view of it. Long lists are never. */
static void add_results(struct frame *frame, struct ivalues results) {
  size_t given = own->view_count;
  for (; results.begin < results.end; results.begin++) add_value(results.begin, MADE, &(struct among){0});
  for (size_t at = given; at < own->view_count && own->view_count - given <= SEARCHED_RESULTS; at++)
    for (size_t other = frame->first_view; other < given; other++)
      if (own->views[other].base == own->views[at].base) own->views[at].roles = 0;
}

bool call_is_open(const void *key) { return own && own->top->key == key; }

void call_close(const void *key, struct ivalues results) {
  if (!call_is_open(key)) return;
  struct frame *frame = own->top;
  const struct operator *operator = frame->call.operator;
  bool has_returned = (size_t)(results.end - results.begin) >= operator->results;
  if (has_returned && !(frame->is_hidden && (operator->written || !imports.checks_nan))) {
    for (struct view *view = own->views + frame->first_view; view < own->views + own->view_count; view++)
      if (view->held) view_look(view, view->held);
    add_results(frame, (struct ivalues){results.end - operator->results, results.end});
    /* Autograd may have kept what a hidden call made, where the flow still has the last tensor at that address. */
    if (frame->is_hidden) flow_forget(call_of(frame));
    if (!frame->is_hidden && imports.checks_memory) memory_after(call_of(frame));
    if (!frame->is_hidden && imports.checks_nan) nan_after(call_of(frame));
  }
  drop_views(frame);
  own->top--;
  if (own->top == own->frames && (imports.page->nan_alarm || imports.page->memory_alarm)) agent_alarm();
}

void call_number_node(int64_t number) {
  if (own && own->top->call.node.kind) own->top->call.node.number = number;
}

/* For work that passes no dispatcher. `tensors` are TensorImpls, and go to firstfault_work_ended whatever happens. */
EXPORT void firstfault_work_begins(const void *const *tensors, const struct operator *operator, const uint8_t *roles, size_t count) {
  struct frame *frame = is_observing && !in_agent ? new_frame(tensors, operator) : NULL;
  if (!frame || is_hidden(frame)) return;
  for (size_t i = 0; i < count; i++) add_tensor(&tensors[i], roles[i], &(struct among){0});
  show_start(frame);
}

EXPORT void firstfault_work_ended(const void *key) { call_close(key, (struct ivalues){0}); }

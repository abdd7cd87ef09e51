/* One call of an operator or of a Triton kernel, as the checks see it. */
#pragma once

#include "views.h"

#define NUMBERS 4

enum trait { /* agent/checks/operators.py says what each means */
  IDLE = 1 << 0,
  NODE = 1 << 1,
  ACCUMULATES = 1 << 2,
  DETACHES = 1 << 3,
  CPU_AUTOCAST = 1 << 4,
  CUDA_AUTOCAST = 1 << 5,
  OPAQUE = 1 << 6,
  KERNEL = 1 << 7,
  ALLOCATES = 1 << 8,
  TAKES_IN = 1 << 9,
  COLLECTIVE = 1 << 10,
  OVERWRITES = 1 << 11,
  IGNORES_INPUTS = 1 << 12,
  PARTIAL = 1 << 13,
  PASSES_ON = 1 << 14,
  COPIES = 1 << 15,
  TO_HOST = 1 << 16,
  CHOOSES = 1 << 17,
  SEEDS = 1 << 18,
  TESTS = 1 << 19,
  COMPARES = 1 << 20,
  NORMALIZES = 1 << 21,
};

struct operator {
  const char *name; /* NULL for work that the memory check leaves out */
  uint64_t written; /* a bit for each argument */
  uint32_t number, traits, arguments, results;
};

/* The autograd node that is running. */
struct node {
  const struct operator *kind;
  int64_t number; /* -1 until its hooks have run */
};

struct place {
  uint64_t module; /* the address of the innermost one that is running */
  uint32_t stack, unused;
};

struct call {
  const struct operator *operator;
  struct node node;
  struct view *views; /* The arguments' come first. */
  size_t count;
  double numbers[NUMBERS]; /* its arguments that are plain floats */
  unsigned number_count;
  bool compares_itself; /* as `x != x` does, to find NaN */
  struct {
    bool is_cpu;
    int32_t type;
  } copy; /* where it copies to */
  uint64_t time; /* see checks/order.h */
  /* For the NaN check: */
  struct place place;
  uint32_t work; /* see flow.h; 0 if it is left out */
  bool is_noted; /* One without tensors among its arguments is only once it has made some. */
  bool is_exact; /* a copy of a value that the flow has, in the same type */
};

#define EACH_VIEW(view, call, wanted)                                            \
  for (struct view *view = (call)->views; view < (call)->views + (call)->count; view++) \
    if (view->base && view->roles & (wanted))

static inline bool is(const struct call *call, uint32_t traits) { return call->operator->traits & traits; }

void memory_before(struct call *);
void memory_after(const struct call *);

void nan_before(struct call *);
void nan_after(struct call *);

/* The calling thread's stack: Python frames where it has any, native ones otherwise. */
#pragma once

#include "arena.h"

#define STACK_DEPTH 128

struct stack {
  uint64_t identity; /* a hash of all its frames; 0 for an empty stack */
  size_t depth;      /* 0 too where Python frames are only identified: they are read if the stack proves to be new */
  bool native;
  struct stack_frame {
    const void *place; /* a live code object, or a return address */
    int64_t offset;
  } frames[STACK_DEPTH];
};

/* Without the lock. Unwinding native frames is slow, so it happens only where `native` allows it. */
void stack_take(struct stack *stack, bool native);

/* With the lock, on the same thread and in the same call. Returns 0 for an empty stack. */
uint64_t stack_store(const struct stack *stack, struct arena *arena);

#include "stack.h"

#include "native_stack.h"
#include "python_stack.h"

void stack_take(struct stack *stack, bool native) {
  stack->depth = 0;
  stack->identity = 0;
  stack->native = false;
  python_stack_take(stack);
  if (native && RARELY(!stack->depth) && !python_is_unreadable()) native_stack_take(stack);
}

static ASIDE uint64_t store_frames(const struct stack *stack, struct arena *arena) {
  struct ff_frame frames[STACK_DEPTH];
  for (size_t i = 0; i < stack->depth; i++)
    frames[i] = (stack->native ? native_frame_store : python_frame_store)(stack->frames[i], arena);
  return arena_remember(arena, stack->identity, ARENA_ADD(arena, FF_STACK, {frames, stack->depth * sizeof *frames}));
}

uint64_t stack_store(const struct stack *stack, struct arena *arena) {
  if (!stack->depth) return 0;
  uint64_t known = arena_recall(arena, stack->identity);
  return USUALLY(known) ? known : store_frames(stack, arena);
}

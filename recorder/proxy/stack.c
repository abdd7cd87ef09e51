#include "stack.h"

#include "native_stack.h"
#include "python_stack.h"

void stack_take(struct stack *stack, bool native) {
  stack->depth = 0;
  stack->native = false;
  if (RARELY(!python_stack_identify(&stack->identity))) python_stack_take(stack);
  if (native && RARELY(!stack->identity) && !python_is_unreadable()) native_stack_take(stack);
}

static uint64_t add_frames(const struct stack *stack, struct arena *arena) {
  struct ff_frame frames[STACK_DEPTH];
  for (size_t i = 0; i < stack->depth; i++)
    frames[i] = (stack->native ? native_frame_store : python_frame_store)(stack->frames[i], arena);
  return stack->depth ? ARENA_ADD(arena, FF_STACK, {frames, stack->depth * sizeof *frames}) : 0;
}

static ASIDE uint64_t store_new(const struct stack *stack, struct arena *arena) {
  struct stack read;
  read.native = false;
  if (!stack->depth) python_stack_take(&read);
  return arena_remember(arena, stack->identity, add_frames(stack->depth ? stack : &read, arena));
}

uint64_t stack_store(const struct stack *stack, struct arena *arena) {
  if (!stack->identity) return 0;
  uint64_t known = arena_recall(arena, stack->identity);
  return USUALLY(known) ? known : store_new(stack, arena);
}

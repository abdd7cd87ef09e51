/* Ties PyTorch's backward kernels, which are launched from a thread with no Python frames, to their forward lines. */
#pragma once

#include "arena.h"

struct autograd_node {
  const void *type; /* its C++ class's virtual table; NULL when this thread runs none */
  uint64_t number;
};

struct autograd_node autograd_running(void);

/* With the lock. The name is the class's, mangled. */
uint64_t autograd_store_name(struct autograd_node node, struct arena *arena);

/* With the lock. The stack that made the node, or 0 when it is forgotten or two threads used that number. */
uint64_t autograd_forward_stack(uint64_t number);

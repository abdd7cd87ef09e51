/* Where a tensor's elements lie. */
#pragma once

#include "imports.h"

#define ON_CPU -1

enum role { /* agent/checks/observer.py has those that it gives */
  READ = 1,
  WRITTEN = 2,    /* in place */
  STORED = 4,     /* A kernel surely writes it. */
  MADE = 8,
  STATISTIC = 16, /* Batch norm updates it in training, which its schema doesn't say. */
};

enum dtype { HALF = 5, FLOAT, DOUBLE, COMPLEX_FLOAT = 9, COMPLEX_DOUBLE, BFLOAT = 15 }; /* c10::ScalarType */

struct view {
  uint64_t base; /* where its storage begins; 0 if it has no elements */
  uint64_t start, end;
  const int64_t *sizes, *strides; /* only until PyTorch runs again */
  int64_t dimensions;
  tensor held; /* what is written, since the operator may resize it */
  int32_t type, device;
  uint32_t value; /* the newest in its storage when it was read */
  uint8_t roles, width;
  bool is_dense; /* All the bytes from `start` to `end` are its own. */
  bool is_whole; /* It takes up all of its storage. */
  bool is_parameter;
};

/* A subclass, or one of vmap's or grad's. Its operators call others, on the tensors inside. */
bool is_wrapper(tensor);
/* Strided, with memory on a GPU or the CPU. */
bool is_plain(tensor);
bool is_on_gpu(tensor);
/* Of a plain one. It leaves `roles` and `held` as they are. */
void view_look(struct view *, tensor);

/* Of each real number in it, or 0 if it can't hold NaN in a way that we know. */
unsigned float_bits(const struct view *);

/* NULL for the default stream. */
void *stream_of(int device);

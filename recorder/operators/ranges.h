/* Reads PyTorch's RecordFunction and IValue, whose accessors are inline. Their layout is learnt from one known call. */
#pragma once

#include "imports.h"

enum { NONE_TAG, TENSOR_TAG };

struct ivalue {
  union {
    const void *object;
    double real;
    int64_t integer;
    int8_t byte; /* a bool, or a device's type */
  };
  uint32_t tag;
};

struct ivalues {
  const struct ivalue *begin, *end;
};

extern struct layout {
  size_t inputs, outputs; /* words into a range */
  uint32_t list_tag, real_tag;
} layout;

/* For the start and the end of `_foreach_mul([sample], PROBE_FACTOR)`. What they can't find stays 0. */
#define PROBE_FACTOR 2.5
void layout_learn_inputs(const struct range *, const void *sample);
void layout_learn_outputs(const struct range *);

/* The first is valid only at a range's start. After a boxed call, both may begin with the rest of the caller's stack. */
struct ivalues range_inputs(const struct range *);
struct ivalues range_outputs(const struct range *);
int64_t range_node_number(const struct range *);

struct ivalues list_items(const struct ivalue *);

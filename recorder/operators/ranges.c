#include "ranges.h"

#include <stdlib.h>

enum { RANGE_WORDS = 64, NEARBY = 4096, LIST_ITEMS = 2 /* words into a list, past its counts of references */ };

struct layout layout;

static const uintptr_t *words_of(const void *object) { return object; }

static struct ivalues vector_at(const uintptr_t *words) { return (struct ivalues){(const void *)words[0], (const void *)words[1]}; }

static bool is_vector_of_one(const uintptr_t *words) {
  return words[0] && words[1] - words[0] == sizeof(struct ivalue) && words[2] == words[1];
}

struct ivalues list_items(const struct ivalue *list) { return vector_at(words_of(list->object) + LIST_ITEMS); }

/* A range and its boxed inputs lie in one frame of the stack, so nothing that may be unmapped is read. */
void layout_learn_inputs(const struct range *range, const void *sample) {
  const uintptr_t *words = words_of(range);
  for (size_t at = 1; at < RANGE_WORDS && !layout.inputs; at++) {
    const struct ivalue *inputs = (const void *)words[at];
    if (words[at + 1] != 2 || labs((intptr_t)inputs - (intptr_t)range) > NEARBY || inputs[1].real != PROBE_FACTOR) continue;
    bool is_numbered = (int64_t)words[at - 1] == -1 || words[at - 1] == imports.next_node();
    if (!is_numbered || !is_vector_of_one(words_of(inputs->object) + LIST_ITEMS)) continue;
    if (list_items(inputs).begin->object == sample && list_items(inputs).begin->tag == TENSOR_TAG)
      layout = (struct layout){.inputs = at, .list_tag = inputs[0].tag, .real_tag = inputs[1].tag};
  }
}

void layout_learn_outputs(const struct range *range) {
  const uintptr_t *words = words_of(range);
  for (size_t at = layout.inputs; at && at < RANGE_WORDS && !layout.outputs; at++)
    if (is_vector_of_one(words + at) && vector_at(words + at).begin->tag == layout.list_tag) layout.outputs = at;
}

struct ivalues range_inputs(const struct range *range) {
  const struct ivalue *begin = (const void *)words_of(range)[layout.inputs];
  return (struct ivalues){begin, begin + words_of(range)[layout.inputs + 1]};
}

struct ivalues range_outputs(const struct range *range) { return vector_at(words_of(range) + layout.outputs); }

int64_t range_node_number(const struct range *range) { return (int64_t)words_of(range)[layout.inputs - 1]; }

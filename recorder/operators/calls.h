/* Each thread's open calls. Of operators that call others, the checks see the outermost that has a kernel of its own. */
#pragma once

#include "call.h"
#include "ranges.h"

extern bool is_observing;

/* `key` tells the call's end from that of any that was not opened. `arguments` are as many as the operator takes. */
void call_open(const void *key, const struct operator *, const struct ivalue *arguments);
void call_close(const void *key, struct ivalues results);
bool call_is_open(const void *key);

/* Of the innermost autograd node. */
void call_number_node(int64_t number);

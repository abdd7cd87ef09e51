/* The latest values that operators made, and what each was made from. agent/checks/flow.py is its twin, and reads it
 * only after an alarm. A serial number gives an entry's place in its ring, and a value's slot in the page. What is
 * captured in a graph has a ring of its own. */
#pragma once

#include "call.h"
#include "scans.h"

enum work_kind { OPERATOR_WORK, KERNEL_WORK, LAUNCH_WORK, COLLECTIVE_WORK, FOUND_WORK, UNWRITTEN_WORK, END_WORK };
enum end { NO_END, HOST_END, CHOICE_END, LOSS_END, WEIGHTS_END };

/* An operator, a kernel, or something else that a value came from. */
struct work {
  uint32_t serial, first_read, read_count;
  uint32_t operator, node; /* their numbers */
  uint8_t kind, number_count;
  bool is_test; /* The job, or PyTorch, can notice a NaN by it. */
  int64_t step;
  struct place place, forward;
  double numbers[NUMBERS];
  struct launch_site site; /* of a kernel that only the proxy saw */
};

/* What flow_add does with the storage's earlier value. */
enum effect { REPLACES, UPDATES, LEAVES };

/* One stretch of work on the flow, by one thread. */
struct writer {
  bool is_captured;
  struct batch batch;
};

void flow_open(struct writer *, const struct call *);
void flow_close(struct writer *);

/* Sets `view->value`. What no operator has written is scanned now, as found at `here`. */
void flow_read(struct writer *, struct view *, const struct work *here);
/* Its reads are those of these views that flow_read was given. Returns its serial number. */
uint32_t flow_work(struct writer *, const struct work *, const struct view *, size_t count);
/* With an `end`, it raises the alarm if it holds one of the `alarming` kinds. */
void flow_add(struct writer *, const struct view *, uint32_t work, enum effect, bool scans, enum end, uint32_t alarming);
/* The storage is scanned when it is next read. */
void flow_leave_to(uint64_t base, uint32_t work);
/* The same, for what the call made, as from nowhere. */
void flow_forget(const struct call *);

bool flow_has_value(uint64_t base);
/* Whether the flow can account for a NaN or an infinity in this tensor on the CPU. */
bool flow_explains(const struct view *);
bool flow_is_unwritten(uint64_t base);

/* Takes in the hand-written kernels that the proxy has seen, or with `skips` passes over them. */
void flow_catch_up(bool skips);

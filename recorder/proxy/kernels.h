/* What is known of each kernel: its name, how likely it is to fault, and where its parameters lie. */
#pragma once

#include "arena.h"
#include "cuda_api.h"

struct kernel {
  CUfunction function;
  uint64_t stored_name; /* in the recording */
  char *name;
  enum ff_risk risk;
  uint16_t parameter_count, parameter_bytes;
  bool has_gaps;           /* of more than a word, between its parameters */
  bool precedes_dependent; /* A programmatic dependent launch has followed it. */
  bool is_blocker;
  uint8_t marking_risk; /* `risk`, but never plain for a blocker, which thus costs the usual launch no test */
  struct parameter {
    uint16_t offset, size;
  } parameters[];
};

struct kernel_call {
  CUfunction function;
  struct cu_dimensions dimensions;
  void **parameters, **extra;
};

/* Empty unless the call gives them in one buffer. */
struct piece kernel_packed_arguments(const struct kernel_call *call);

/* Set where the images that hold the kernels' code are kept. */
extern struct kernel_images {
  void (*find)(CUfunction function, bool is_context_free); /* without the lock, for a kernel that is new */
  struct piece (*describe)(CUfunction function);           /* with it: what follows the name in the recording */
} kernel_images;

/* Without the lock, a while before kernel_find. */
void kernel_prefetch(CUfunction function);

/* These need the lock. kernel_find drops it while it asks the driver about a new kernel; its result, which may be
 * NULL, holds only until the lock is next dropped. */
struct kernel *kernel_find(CUfunction function);
struct kernel *kernel_known(CUfunction function);
uint64_t kernel_store_name(struct kernel *kernel, struct arena *arena);
uint64_t kernel_store_arguments(const struct kernel *kernel, const struct kernel_call *call, uint64_t origin,
                                struct arena *arena);
uint64_t name_add(const char *text, struct arena *arena);
uint64_t name_store(const char *text, struct arena *arena); /* for a string that never moves */

/* Handles are reused after any unloading. */
void kernels_forget(void);

/* For drivers before CUDA 12.3, which can't be asked for a name. */
void kernel_was_named(CUfunction function, const char *name);
void kernel_was_derived(CUfunction function, CUfunction from);

enum ff_risk kernel_risk(const char *name);
bool kernel_is_generated(const char *name); /* by torch.compile */
bool kernel_may_wait(const char *name); /* for anything but the GPU's own earlier work */

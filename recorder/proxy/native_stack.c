#include "native_stack.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "budget.h"
#include "elf_edit.h"
#include "session.h"

#define DEPTH 32
#define REMEMBERED 64

/* Unwinding takes microseconds, as long as a launch. But from the same stack pointer, finding the same return
 * addresses in the same places proves the same stack in nanoseconds. */
struct unwound {
  uintptr_t top;
  size_t depth;
  struct {
    uintptr_t address, kept_at;
  } returns[DEPTH];
  size_t shown;
  struct stack_frame frames[DEPTH]; /* `place` is an interned library path */
  uint64_t identity;
};

struct memory {
  size_t next;
  struct unwound stacks[REMEMBERED];
};

static pthread_key_t memory_key;
static bool has_key;
static struct budget unwinding = {.interval = 200000, .reserve = 2048};

__attribute__((constructor)) static void create_key(void) { has_key = !pthread_key_create(&memory_key, free); }

static struct memory *thread_memory(void) {
  struct memory *memory = has_key ? pthread_getspecific(memory_key) : NULL;
  if (has_key && !memory && (memory = calloc(1, sizeof *memory))) pthread_setspecific(memory_key, memory);
  return memory;
}

__attribute__((no_sanitize("address", "thread"))) static bool still_holds(const struct unwound *known, uintptr_t top) {
#if defined(__x86_64__)
  if (known->top != top) return false;
  for (size_t i = 0; i < known->depth; i++)
    if (*(const uintptr_t *)known->returns[i].kept_at != known->returns[i].address) return false;
  return true;
#else
  (void)known, (void)top; /* Elsewhere a return address has no fixed place. */
  return false;
#endif
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
  struct unwound *found = data;
  uintptr_t address = _Unwind_GetIP(context), kept_at = _Unwind_GetCFA(context) - sizeof address;
  if (!address || found->depth == DEPTH) return _URC_END_OF_STACK;
  if (kept_at < found->top) return _URC_NO_REASON; /* the unwinder's own frames */
  found->returns[found->depth].address = address;
  found->returns[found->depth++].kept_at = kept_at;
  return _URC_NO_REASON;
}

/* A copy that outlives the library. */
static const char *intern_path(const char *path) {
  static struct table paths;
  uint64_t key = hash_bytes(0, path, strlen(path)) | 1;
  session_lock();
  char *copy = TABLE_POINTER(&paths, key);
  if (!copy && (copy = strdup(path))) table_put(&paths, key, (uintptr_t)copy);
  session_unlock();
  return copy;
}

struct library_query {
  uintptr_t address, bias;
  const char *path;
};

static int find_library(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  struct library_query *query = data;
  for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD && query->address - (library->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
      query->bias = library->dlpi_addr;
      query->path = library->dlpi_name; /* empty for the program itself */
      return 1;
    }
  return 0;
}

static void unwind(struct unwound *found, uintptr_t top) {
  found->top = top;
  found->depth = found->shown = found->identity = 0;
  _Unwind_Backtrace(visit, found);
  for (size_t i = 0; i < found->depth; i++) {
    struct library_query query = {.address = found->returns[i].address - 1}; /* inside the call instruction */
    if (elf_is_own_code((const void *)query.address) || !dl_iterate_phdr(find_library, &query)) continue;
    struct stack_frame frame = {intern_path(query.path), (int64_t)(query.address - query.bias)};
    if (!frame.place) continue;
    found->frames[found->shown++] = frame;
    found->identity = hash_mix(hash_mix(found->identity, (uintptr_t)frame.place), (uint64_t)frame.offset);
  }
}

static bool may_unwind(void) {
  session_lock();
  bool allowed = session.marks == FF_MARKS_ALL || !session_recording() || budget_spend(&unwinding, 0);
  session_unlock();
  return allowed;
}

ASIDE void native_stack_take(struct stack *stack) {
  struct memory *memory = thread_memory();
  if (!memory) return;
  uintptr_t top = (uintptr_t)__builtin_frame_address(0);
  struct unwound *found = memory->stacks;
  while (found < memory->stacks + REMEMBERED && !still_holds(found, top)) found++;
  if (found == memory->stacks + REMEMBERED) {
    if (!may_unwind()) return;
    unwind(found = &memory->stacks[memory->next++ % REMEMBERED], top);
  }
  memcpy(stack->frames, found->frames, found->shown * sizeof *found->frames);
  stack->depth = found->shown;
  stack->identity = found->identity;
  stack->native = true;
}

struct ff_frame native_frame_store(struct stack_frame frame, struct arena *arena) {
  uint64_t identity = hash_mix(FF_LIBRARY, (uintptr_t)frame.place), place = arena_recall(arena, identity);
  if (!place) place = arena_remember(arena, identity, ARENA_ADD(arena, FF_LIBRARY, {frame.place, strlen(frame.place)}));
  return (struct ff_frame){place, frame.offset};
}

#include "kernels.h"

#include <stdlib.h>
#include <string.h>

#include "blockers.h"
#include "driver.h"
#include "session.h"

#define NAME_LIMIT 8192
#define PARAMETER_LIMIT 256
#define ARGUMENT_BYTES_LIMIT 4096
#define RECENT 256

struct kernel_images kernel_images;

static struct table kernels, given_names;
static HOT_TABLE struct kernel *recent[RECENT]; /* Read without the lock too, but then only to prefetch. */

static struct kernel **recent_of(CUfunction function) { return &recent[hash_mix(0, (uintptr_t)function) % RECENT]; }

static void release(void *value) {
  struct kernel *kernel = value;
  free(kernel->name);
  free(kernel);
}

void kernels_forget(void) {
  session_lock();
  for (size_t i = 0; i < RECENT; i++) __atomic_store_n(&recent[i], NULL, __ATOMIC_RELAXED);
  table_clear(&kernels, release);
  session_unlock();
}

static void give_name(CUfunction function, const char *name) {
  char *copy = name ? strndup(name, NAME_LIMIT) : NULL;
  free((void *)(uintptr_t)table_take(&given_names, (uintptr_t)function));
  if (copy && !table_put(&given_names, (uintptr_t)function, (uintptr_t)copy)) free(copy);
}

void kernel_was_named(CUfunction function, const char *name) {
  if (driver.cuFuncGetName) return;
  session_lock();
  give_name(function, name);
  session_unlock();
}

void kernel_was_derived(CUfunction function, CUfunction from) {
  if (driver.cuFuncGetName) return;
  session_lock();
  give_name(function, TABLE_POINTER(&given_names, from));
  session_unlock();
}

/* NULL when out of memory. */
static struct kernel *with_parameters(CUfunction function, __typeof__(driver.cuFuncGetParamInfo) ask) {
  struct parameter found[PARAMETER_LIMIT];
  size_t count = 0, bytes = 0, offset, size;
  bool has_gaps = false;
  for (; ask && ask(function, count, &offset, &size) == CU_OK; count++) {
    if (count == PARAMETER_LIMIT || offset + size > ARGUMENT_BYTES_LIMIT) return calloc(1, sizeof(struct kernel));
    found[count] = (struct parameter){(uint16_t)offset, (uint16_t)size};
    has_gaps |= offset - bytes > sizeof(uint64_t);
    if (offset + size > bytes) bytes = offset + size;
  }
  struct kernel *kernel = calloc(1, sizeof *kernel + count * sizeof *found);
  if (!kernel) return NULL;
  kernel->parameter_count = (uint16_t)count, kernel->parameter_bytes = (uint16_t)bytes, kernel->has_gaps = has_gaps;
  memcpy(kernel->parameters, found, count * sizeof *found);
  return kernel;
}

/* A launch takes a function or a context-free kernel handle, and only the driver can tell which this is. */
static struct kernel *ask_driver(CUfunction function) {
  const char *name = NULL;
  __typeof__(driver.cuFuncGetParamInfo) ask = NULL;
  int mode = driver_relax_capture();
  if (DRIVER(cuFuncGetName, &name, function) == CU_OK) ask = driver.cuFuncGetParamInfo;
  else if (DRIVER(cuKernelGetName, &name, function) == CU_OK) ask = driver.cuKernelGetParamInfo;
  else name = NULL;
  struct kernel *kernel = with_parameters(function, ask);
  if (kernel_images.find && name) kernel_images.find(function, ask != driver.cuFuncGetParamInfo);
  driver_restore_capture(mode);
  if (kernel && name) kernel->name = strndup(name, NAME_LIMIT);
  return kernel;
}

static bool complete(struct kernel *kernel, CUfunction function) {
  const char *given = TABLE_POINTER(&given_names, function);
  if (!kernel->name && !(kernel->name = strdup(given ? given : ""))) return false;
  kernel->function = function;
  kernel->risk = kernel_risk(kernel->name);
  kernel->is_blocker = blockers_matter() && kernel_may_wait(kernel->name);
  kernel->marking_risk = kernel->is_blocker && kernel->risk == FF_RISK_PLAIN ? FF_RISK_CUSTOM : kernel->risk;
  return true;
}

void kernel_prefetch(CUfunction function) { __builtin_prefetch(__atomic_load_n(recent_of(function), __ATOMIC_RELAXED)); }

static ASIDE struct kernel *look_up(CUfunction function) {
  struct kernel *kernel = TABLE_POINTER(&kernels, function);
  __atomic_store_n(recent_of(function), kernel, __ATOMIC_RELAXED);
  return kernel;
}

struct kernel *kernel_known(CUfunction function) {
  struct kernel *kernel = *recent_of(function);
  return USUALLY(kernel && kernel->function == function) ? kernel : look_up(function);
}

static COLD struct kernel *learn(CUfunction function) {
  session_unlock();
  struct kernel *kernel = ask_driver(function);
  session_lock();
  if (kernel && (kernel_known(function) || !complete(kernel, function) ||
                 !table_put(&kernels, (uintptr_t)function, (uintptr_t)kernel)))
    release(kernel);
  return kernel_known(function);
}

struct kernel *kernel_find(CUfunction function) {
  struct kernel *kernel = kernel_known(function);
  return USUALLY(kernel) || !function ? kernel : learn(function);
}

static ASIDE uint64_t store_name(const struct kernel *kernel, struct arena *arena) {
  struct ff_name name = {kernel->risk, kernel->parameter_count};
  struct piece parameters = {kernel->parameters, kernel->parameter_count * sizeof *kernel->parameters};
  struct piece text = {kernel->name, strlen(kernel->name)};
  struct piece replay = kernel_images.describe ? kernel_images.describe(kernel->function) : (struct piece){0};
  uint64_t identity = hash_bytes(hash_bytes(FF_NAME, text.bytes, text.size), parameters.bytes, parameters.size);
  if (replay.size) identity = hash_bytes(identity, replay.bytes, replay.size);
  uint64_t known = arena_recall(arena, identity);
  if (known) return known;
  return arena_remember(arena, identity, ARENA_ADD(arena, FF_NAME, {&name, sizeof name}, parameters, text, replay));
}

uint64_t kernel_store_name(struct kernel *kernel, struct arena *arena) {
  if (RARELY(!kernel)) return 0;
  if (arena != &session.names) return store_name(kernel, arena);
  if (RARELY(!arena_is_fresh(arena, kernel->stored_name))) kernel->stored_name = store_name(kernel, arena);
  return kernel->stored_name;
}

uint64_t name_add(const char *text, struct arena *arena) {
  return ARENA_ADD(arena, FF_NAME, {&(struct ff_name){FF_RISK_PLAIN, 0}, sizeof(struct ff_name)}, {text, strlen(text)});
}

ASIDE uint64_t name_store(const char *text, struct arena *arena) {
  uint64_t identity = hash_mix(FF_NAME, (uintptr_t)text), known = arena_recall(arena, identity);
  return known ? known : arena_remember(arena, identity, name_add(text, arena));
}

struct piece kernel_packed_arguments(const struct kernel_call *call) {
  void **extra = call->extra;
  if (call->parameters || !extra) return (struct piece){0};
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; (uintptr_t)extra[0] == CU_EXTRA_BUFFER || (uintptr_t)extra[0] == CU_EXTRA_BUFFER_SIZE; extra += 2) {
    if ((uintptr_t)extra[0] == CU_EXTRA_BUFFER) buffer = extra[1];
    else size = extra[1];
  }
  return buffer && size && *size <= ARGUMENT_BYTES_LIMIT ? (struct piece){buffer, *size} : (struct piece){0};
}

/* A constant size needs no call. */
static void copy(uint8_t *to, const uint8_t *from, size_t size) {
  if (size - 8 <= 8) memcpy(to, from, 8), memcpy(to + size - 8, from + size - 8, 8);
  else if (size == 4) memcpy(to, from, 4);
  else if (size == 1) *to = *from;
  else memcpy(to, from, size);
}

/* Last first, since each clears the word before it. That of the first is the caller's to write afterwards. */
static bool gather(const struct kernel *kernel, void **values, uint8_t *bytes) {
  if (RARELY(kernel->has_gaps)) memset(bytes, 0, kernel->parameter_bytes);
  for (size_t i = kernel->parameter_count; i--;) {
    uint8_t *to = bytes + kernel->parameters[i].offset;
    if (RARELY(!values[i])) return false;
    memset(to - sizeof(uint64_t), 0, sizeof(uint64_t));
    copy(to, values[i], kernel->parameters[i].size);
  }
  return true;
}

uint64_t kernel_store_arguments(const struct kernel *kernel, const struct kernel_call *call, uint64_t origin,
                                struct arena *arena) {
  struct ff_arguments head = {.origin = origin, .shared_bytes = call->dimensions.shared_bytes};
  memcpy(head.grid, call->dimensions.grid, sizeof head.grid);
  memcpy(head.block, call->dimensions.block, sizeof head.block);
  if (USUALLY(call->parameters && kernel)) {
    struct room room = arena_claim(arena, FF_ARGUMENTS, sizeof head + kernel->parameter_bytes);
    if (RARELY(!room.bytes)) return 0;
    bool is_whole = gather(kernel, call->parameters, room.bytes + sizeof head);
    memcpy(room.bytes, &head, sizeof head);
    if (USUALLY(is_whole)) return room.offset;
  }
  return ARENA_ADD(arena, FF_ARGUMENTS, {&head, sizeof head}, kernel_packed_arguments(call));
}

#include "libraries.h"

#include <string.h>

#include "allocations.h"
#include "contexts.h"
#include "failures.h"
#include "handles.h"
#include "ledger.h"
#include "thread.h"

EXPORT struct link *firstfault_ledger_link;
#define LINK firstfault_ledger_link

const char *library_running(void) { return this_thread()->library_call; }

static void leave(const char **outer) { this_thread()->library_call = *outer; }

/* One call, with its first integer arguments. */
struct visit {
  const struct splice *splice;
  const uintptr_t *arguments;
  struct ledger_misuse *misuse;
};

static bool was_made_early(uintptr_t value) {
  uint32_t count = __atomic_load_n(&LINK->early_count, __ATOMIC_RELAXED);
  for (uint32_t i = 0; i < count && i < LINK_EARLY; i++)
    if (__atomic_load_n(&LINK->early[i], __ATOMIC_RELAXED) == value) return true;
  return false;
}

static enum ledger_problem problem_with_unknown(void) {
  return __atomic_load_n(&LINK->incomplete, __ATOMIC_RELAXED) || handles_were_forgotten() ? UNKNOWN_HANDLE : NEVER_CREATED;
}

/* With the lock. Finds a handle; what is wrong with it goes to `misuse`, unless that holds something already. */
static struct handle *look_at(char kind, uintptr_t value, struct ledger_misuse *misuse) {
  struct handle *handle = handle_find(kind, value);
  if (!handle && kind != STREAM_HANDLE && value && was_made_early(value)) handle = handle_adopt(kind, value);
  if (handle && !handle->gone) return handle;
  if (!misuse->problem && (handle || kind != STREAM_HANDLE))
    *misuse = misuse_of(handle ? DESTROYED : problem_with_unknown(), kind, value, handle);
  return NULL;
}

static void expect_device(const struct handle *handle, uintptr_t value, int device, struct ledger_misuse *misuse) {
  if (misuse->problem || !handle || handle->device < 0 || device < 0 || handle->device == device) return;
  *misuse = misuse_of(OTHER_DEVICE, handle->kind, value, handle);
  misuse->device = (int8_t)device;
}

/* Asking for a context's device costs more than for the context, which is nearly always the handle's own. */
static void check_owner(char kind, uintptr_t value, CUcontext current, struct ledger_misuse *misuse) {
  struct handle *owner = handle_find(kind, value);
  if (owner && owner->stream) look_at(STREAM_HANDLE, owner->stream, misuse);
  if (!owner || !current || owner->context == current) return;
  session_unlock();
  int device = context_current().device;
  session_lock();
  if (!(owner = handle_find(kind, value))) return;
  if (owner->awaits_device) owner->awaits_device = false, owner->context = current, owner->device = (int8_t)device;
  expect_device(owner, value, device, misuse);
}

static struct sound *sound_of(char kind) { return &this_thread()->sound[kind != CUDNN_HANDLE]; }

static bool is_known_sound(const struct library_call *call, const uintptr_t *arguments) {
  const struct sound *sound = sound_of(call->parameters[0]);
  if (RARELY(arguments[0] != sound->handle || call->parameters[0] != sound->kind || book_looks_closely() ||
             sound->epoch != __atomic_load_n(&handles_epoch, __ATOMIC_RELAXED)))
    return false;
  if (call->role == SETS_STREAM) return arguments[1] == sound->stream;
  return call->role == COMPUTES && !call->parameters[1] && driver_current_context() == sound->context;
}

/* With the lock, after a computation's checks have passed. */
static void remember_sound(char kind, uintptr_t value, CUcontext current) {
  const struct handle *handle = handle_find(kind, value);
  if (!handle || handle->gone) return;
  *sound_of(kind) = (struct sound){value, handle->stream, current, __atomic_load_n(&handles_epoch, __ATOMIC_RELAXED), kind};
}

/* `with_dropout`: whether a dropout descriptor is being given states that it will use. */
static ASIDE void check(struct visit *visit, bool with_dropout) {
  const struct library_call *call = visit->splice->call;
  const uintptr_t *arguments = visit->arguments;
  CUcontext current = call->role >= COMPUTES ? driver_current_context() : NULL;
  int states_device = with_dropout && call->role == SETS_DROPOUT ? allocation_device(arguments[2]) : LEDGER_NO_DEVICE;
  struct ledger_misuse misuse;
  misuse.problem = 0;
  struct handle *first = NULL, *second = NULL, *last = NULL, *rnn = NULL;
  session_lock();
  for (size_t i = 0; call->parameters[i]; i++) {
    /* Some descriptors are optional. */
    last = call->parameters[i] != '-' && (arguments[i] || !i) ? look_at(call->parameters[i], arguments[i], &misuse) : NULL;
    if (i == 0) first = last;
    if (i == 1) second = last;
    if (call->parameters[i] == RNN_DESCRIPTOR) rnn = last;
  }
  if (call->role == SETS_STREAM && first) {
    if (first->stream != arguments[1]) handles_changed();
    first->stream = arguments[1];
    expect_device(second, arguments[1], first->device, &misuse);
  } else if (call->role == SETS_DROPOUT && first) {
    first->device = (int8_t)states_device;
    expect_device(first, arguments[0], second ? second->device : LEDGER_NO_DEVICE, &misuse);
  } else if (call->role == SETS_RNN && rnn) {
    rnn->device = last ? last->device : LEDGER_NO_DEVICE;
  } else if (call->role >= COMPUTES && first) {
    if (call->role == TRAINS || (call->role == TRAINS_BY_MODE && (int)arguments[2] == 1))
      expect_device(second, arguments[1], first->device, &misuse);
    book_work(1);
    check_owner(call->parameters[0], arguments[0], current, &misuse);
    if (!misuse.problem) remember_sound(call->parameters[0], arguments[0], current);
  }
  session_unlock();
  if (misuse.problem) visit->misuse = misuse_note(misuse, visit->splice->name);
}

static COLD void misused(const struct visit *visit, int result) {
  if (!session_started()) return;
  session_lock();
  struct ledger_misuse misuse = *visit->misuse;
  bool unknown = misuse.problem == NEVER_CREATED || misuse.problem == UNKNOWN_HANDLE;
  if (!result && unknown && misuse.handle && visit->splice->call->role != DESTROYS) handle_adopt((char)misuse.kind, misuse.handle);
  session_unlock();
  misuse_returned(visit->misuse, result);
}

static uintptr_t returned(const struct visit *visit, uintptr_t result) {
  if (RARELY(visit->misuse)) misused(visit, (int)result);
  return result;
}

static COLD void destroying_no_live_one(struct visit *visit) {
  check(visit, false);
  /* It was made early, and has just been adopted. */
  if (!visit->misuse) handle_destroyed(visit->splice->call->parameters[0], visit->arguments[0]);
}

static uint64_t failures_so_far(void) { return handles_wanted() ? __atomic_load_n(&book->header.failures, __ATOMIC_RELAXED) : 0; }

static COLD void await_device(uintptr_t generator) {
  session_lock();
  struct handle *handle = handle_find(CURAND_GENERATOR, generator);
  if (handle) handle->awaits_device = true;
  session_unlock();
}

static bool needs_gpu(const struct library_call *call) {
  return call->parameters[0] == CUDNN_HANDLE || call->parameters[0] == CUBLAS_HANDLE;
}

static COLD void after_gpu_handle(int result, uint64_t failures_before) {
  if (driver_current_context()) (void)book_open();
  /* Whatever it returns, the reader takes it for want of memory only if little was free. */
  if (result && handles_wanted() && failures_so_far() == failures_before)
    failure_note((struct ledger_failure){.refuser = REFUSED_BY_LIBRARY, .device = LEDGER_NO_DEVICE, .status = result}, "");
}

static void after_create(const struct visit *visit, const void *caller) {
  char kind;
  uintptr_t value = link_created(visit->splice->call, visit->arguments, &kind);
  if (RARELY(!handles_wanted())) {
    link_note_early(LINK, value);
    return;
  }
  handle_created(kind, value, caller);
  if (RARELY(kind == CURAND_GENERATOR) && !strstr(visit->splice->name, "Host")) await_device(value);
}

/* A library's calls into another are counted, but never blamed on the job. */
#define ENTER(...)                                                                    \
  __attribute__((cleanup(leave))) const char *outer = library_running();              \
  struct visit visit = {link_splice(passed), (const uintptr_t[]){__VA_ARGS__}, NULL}; \
  if (USUALLY(!outer)) this_thread()->library_call = visit.splice->name

#define CALL_SHORT() ((short_call *)visit.splice->real)(SHORT_ARGUMENTS, REAL_ARGUMENTS)

static HOT uintptr_t enter_create(SHORT_PARAMETERS, REAL_PARAMETERS, double passed) {
  ENTER(SHORT_ARGUMENTS);
  bool on_gpu = needs_gpu(visit.splice->call);
  uint64_t failures = RARELY(on_gpu) ? failures_so_far() : 0;
  uintptr_t result = CALL_SHORT();
  if (RARELY(on_gpu)) after_gpu_handle((int)result, failures);
  if (USUALLY(!(int)result)) after_create(&visit, CALLER);
  return result;
}

static HOT uintptr_t enter_destroy(SHORT_PARAMETERS, REAL_PARAMETERS, double passed) {
  ENTER(SHORT_ARGUMENTS);
  if (USUALLY(handles_wanted()) && RARELY(!handle_destroyed(visit.splice->call->parameters[0], a0)) && !outer)
    destroying_no_live_one(&visit);
  return returned(&visit, CALL_SHORT());
}

static HOT uintptr_t enter_set_stream(SHORT_PARAMETERS, REAL_PARAMETERS, double passed) {
  ENTER(SHORT_ARGUMENTS);
  if (RARELY(!is_known_sound(visit.splice->call, visit.arguments)) && !outer && handles_wanted()) check(&visit, false);
  return returned(&visit, CALL_SHORT());
}

/* More stack words than any watched call takes. Those past its own are the caller's locals, copied and never used. */
#define SIX(prefix, type) type prefix##0, type prefix##1, type prefix##2, type prefix##3, type prefix##4, type prefix##5
#define LONG(type) SIX(a, type), SIX(b, type), SIX(c, type), SIX(d, type), SIX(e, type)

static HOT uintptr_t enter_long(LONG(uintptr_t), REAL_PARAMETERS, double passed) {
  ENTER(SIX(a, ), SIX(b, ), SIX(c, ));
  /* The rate is the first floating-point parameter: a float, in the low half of its register. */
  if (!outer && RARELY(!is_known_sound(visit.splice->call, visit.arguments)) && handles_wanted())
    check(&visit, (uint32_t)(union { double real; uint64_t bits; }){f0}.bits != 0);
  return returned(&visit, ((uintptr_t (*)(LONG(uintptr_t), REAL_PARAMETERS))visit.splice->real)(LONG(), REAL_ARGUMENTS));
}

/* The loader's lock is held, so the auditor is adding no splice. */
__attribute__((constructor)) static void take_over(void) {
  if (!LINK || LINK->wrappers[CREATES] || setting_is_off(FF_ENV_HANDLES) || setting_is_off(FF_ENV_MEMORY)) return;
  LINK->wrappers[CREATES] = (void *)enter_create;
  LINK->wrappers[DESTROYS] = (void *)enter_destroy;
  LINK->wrappers[SETS_STREAM] = (void *)enter_set_stream;
  for (int role = DESCRIBES; role < ROLES; role++) LINK->wrappers[role] = (void *)enter_long;
  for (struct splice *splice = LINK->splices; splice < LINK->splices + LINK->count; splice++)
    if (splice->call) __atomic_store_n(&splice->target, LINK->wrappers[splice->call->role], __ATOMIC_RELEASE);
}

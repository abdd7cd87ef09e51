#include "agent.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "table.h"

/* From Python's stable ABI. */
void *PyGILState_GetThisThreadState(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
unsigned long long PyLong_AsUnsignedLongLongMask(void *);
void Py_DecRef(void *);
void PyErr_Fetch(void **type, void **value, void **traceback);
void PyErr_Restore(void *type, void *value, void *traceback);
int Py_AddPendingCall(int (*)(void *), void *);

struct exception {
  void *type, *value, *traceback;
};

_Thread_local bool in_agent;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct table operators, stacks; /* a name, hashed -> its operator; a stack's identity -> its number */
static bool covered[2];

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void after_fork(void) {
  covered[MEMORY_CHECK] = covered[NAN_CHECK] = false;
  unlock();
}

static __attribute__((constructor)) void prepare_for_forks(void) { pthread_atfork(lock, unlock, after_fork); }

bool has_python(void) { return PyGILState_GetThisThreadState(); }

static int raise_later(void *saved) {
  struct exception exception = *(struct exception *)saved;
  free(saved);
  PyErr_Restore(exception.type, exception.value, exception.traceback);
  return -1;
}

/* No exception can pass through PyTorch from here. One that is for the job, a finding in a test or a signal handler's,
 * is raised when the main thread next runs Python. */
static uint64_t ask(const char *method, const char *format, const char *first, const char *second) {
  in_agent = true;
  int state = PyGILState_Ensure();
  struct exception earlier, *own;
  PyErr_Fetch(&earlier.type, &earlier.value, &earlier.traceback);
  void *result = PyObject_CallMethod(imports.agent, method, format, first, second);
  uint64_t answer = result ? PyLong_AsUnsignedLongLongMask(result) : 0;
  if (!result && (own = malloc(sizeof *own))) {
    PyErr_Fetch(&own->type, &own->value, &own->traceback);
    Py_AddPendingCall(raise_later, own);
  }
  Py_DecRef(result);
  PyErr_Restore(earlier.type, earlier.value, earlier.traceback);
  PyGILState_Release(state);
  in_agent = false;
  return answer;
}

static uint64_t recall(const struct table *table, uint64_t key) {
  lock();
  uint64_t answer = table_get(table, key);
  unlock();
  return answer;
}

static uint64_t remember(struct table *table, uint64_t key, uint64_t answer) {
  lock();
  if (answer) table_put(table, key, answer);
  unlock();
  return answer;
}

const struct operator *operator_named(const char *name, const char *overload) {
  uint64_t key = hash_bytes(hash_bytes(0, name, strlen(name)), overload, strlen(overload)) | 1, known = recall(&operators, key);
  return (const void *)(known ? known : remember(&operators, key, ask("describe", "yy", name, overload)));
}

/* The agent keeps the code of each stack that it has numbered alive, so no other can come to have its identity. */
uint32_t stack_here(void) {
  uint64_t identity = imports.stack_identity ? imports.stack_identity() : 0, known = identity ? recall(&stacks, identity) : 0;
  return (uint32_t)(known ? known : remember(&stacks, identity, ask("number_stack", NULL, NULL, NULL)));
}

EXPORT void firstfault_forget_stacks(void) {
  lock();
  table_clear(&stacks, NULL);
  unlock();
}

void agent_covered(enum check check) {
  if (!covered[check]) covered[check] = ask("covered", "s", check == NAN_CHECK ? "nan" : "memory", NULL);
}

void agent_alarm(void) { ask("alarm", NULL, NULL, NULL); }

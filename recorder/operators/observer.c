/* Hears of each of PyTorch's operators and autograd nodes, on every thread, as its profiler would. Unlike a dispatch
 * mode, that runs no Python, and changes nothing in how an operator is computed. */
#include <string.h>

#include "agent.h"
#include "calls.h"

enum { FUNCTION_SCOPE, BACKWARD_SCOPE }; /* at::RecordScope */

/* A start callback returns a std::unique_ptr, for which the caller passes room. */
#if defined(__x86_64__)
#define STARTER(name, function) \
  static void *name(void **context, const struct range *range) { return *context = NULL, function(range), context; }
#else
#define STARTER(name, function) \
  void name(void);              \
  __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n" #name ":\nhint #34\nstr xzr, [x8]\nb " #function "\n.popsection");
#endif
#define KEPT __attribute__((used))

struct imports imports;

static uint64_t handles[2];
static const void *probe_sample;

static bool is_probe(const struct range *range) { return !strcmp(imports.name(range), "aten::_foreach_mul"); }

/* A thread that only C++ knows may hold a lock that the GIL's owner wants. */
static KEPT void on_operator(const struct range *range) {
  if (probe_sample) return is_probe(range) ? layout_learn_inputs(range, probe_sample) : (void)0;
  const char *name = imports.name(range);
  if (!is_observing || in_agent || !strstr(name, "::") || !has_python()) return;
  const struct operator *operator = operator_named(name, imports.overload(range));
  struct ivalues inputs = range_inputs(range);
  if (operator && !(operator->traits & IDLE) && (size_t)(inputs.end - inputs.begin) >= operator->arguments)
    call_open(range, operator, inputs.end - operator->arguments);
}

static void on_operator_end(const struct range *range, __attribute__((unused)) void *context) {
  if (probe_sample && is_probe(range)) layout_learn_outputs(range);
  if (call_is_open(range)) call_close(range, range_outputs(range));
}

static KEPT void on_node(const struct range *range) { call_number_node(range_node_number(range)); }

STARTER(start_operator, on_operator)
STARTER(start_node, on_node)

/* The caller then makes the call that ranges.h names, with this sample, and asks firstfault_has_learnt. */
EXPORT void firstfault_observe(const struct imports *given, const void *sample) {
  imports = *given, probe_sample = sample;
  handles[0] = imports.add_callback((struct callback){start_operator, on_operator_end, 1, {[FUNCTION_SCOPE] = true}, true, true, false});
  handles[1] = imports.add_callback((struct callback){start_node, NULL, 1, {[BACKWARD_SCOPE] = true}, false, false, false});
}

EXPORT void firstfault_stop_observing(void) {
  is_observing = false;
  for (size_t i = 0; i < 2; i++)
    if (handles[i]) imports.remove_callback(handles[i]), handles[i] = 0;
}

EXPORT bool firstfault_has_learnt(void) {
  if (layout.outputs) probe_sample = NULL, is_observing = true;
  else firstfault_stop_observing();
  return layout.outputs;
}

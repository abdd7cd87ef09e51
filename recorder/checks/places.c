/* For recorder/operators, which calls these at every operator. Each gives 0 where it can't tell. */
#include "checks.h"
#include "driver.h"
#include "python_frames.h"
#include "python_glance.h"
#include "python_stack.h"
#include "session.h"

EXPORT uint64_t firstfault_stack_identity(void) { return session_started() && python.readable ? python_glance() | 1 : 0; }

EXPORT uintptr_t firstfault_innermost_frame(void) {
  check_thread_is_watched();
  return session_started() ? (uintptr_t)innermost_frame(thread_state()) : 0;
}

EXPORT uintptr_t firstfault_running_module(void) { return session_started() ? (uintptr_t)python_running_module() : 0; }

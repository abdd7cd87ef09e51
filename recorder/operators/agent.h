/* Questions for agent/checks/observer.py. Each takes the GIL, so answers are kept, and a job in its stride asks none. */
#pragma once

#include "call.h"

/* NULL if there was no answer. */
const struct operator *operator_named(const char *name, const char *overload);

enum { MAKES_GRADIENTS = 1 << 30, IS_COMPILING = 1 << 29 };
/* The number of the calling thread's Python stack, with those flags. */
uint32_t stack_here(void);

enum check { MEMORY_CHECK, NAN_CHECK };
/* The check has seen work of the job's. */
void agent_covered(enum check);
/* It may end the process. */
void agent_alarm(void);

/* Operators that the agent itself runs are not the job's. */
extern _Thread_local bool in_agent;
bool has_python(void);

/* For everything in this library that threads share. It is never held while the agent or the driver is called. */
void lock(void);
void unlock(void);

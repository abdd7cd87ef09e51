/* A profiler for machines without perf: a timer interrupts each thread, and notes where it was. x86-64 only. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <ucontext.h>

enum { MOST_SAMPLES = 1 << 21, MOST_THREADS = 8 };

uint64_t samples[MOST_SAMPLES]; /* 0 for a thread in a system call */
static uint32_t count, threads;
static timer_t timers[MOST_THREADS];

static void note(int number, siginfo_t *about, void *context) {
  uint64_t place = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  uint32_t index = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  /* The instruction leaves the address after it in RCX. A call that will be restarted has been backed up to it. */
  uint64_t after_call = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RCX];
  if (index < MOST_SAMPLES) samples[index] = after_call - place <= 2 ? 0 : place;
}

int start(int thread, long nanoseconds) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = thread};
  struct itimerspec period = {{0, nanoseconds}, {0, nanoseconds}};
  if (!threads) count = 0;
  return threads == MOST_THREADS ||
         sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL) ||
         timer_create(CLOCK_MONOTONIC, &event, &timers[threads]) || timer_settime(timers[threads++], 0, &period, NULL);
}

/* Returns how many samples there are. */
int stop(void) {
  while (threads) timer_delete(timers[--threads]);
  return count < MOST_SAMPLES ? (int)count : MOST_SAMPLES;
}

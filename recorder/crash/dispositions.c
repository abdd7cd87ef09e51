/* Stands in for the default action of the signals that mean a crash, and for nothing else.
 *
 * A handler of the job's is installed as it is, so one that recovers never meets our code. Wherever the job asks for
 * SIG_DFL it gets `on_crash`, and wherever it asks what is installed it is told SIG_DFL: many libraries install their
 * own handler only then. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "dying.h"
#include "export.h"
#include "handlers.h"
#include "names.h"
#include "report.h"

#define SPARE_STACK (1 << 20)
#define GUARD_PAGES (1 << 16)

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
#define CRASH_SIGNALS (sizeof crash_signals / sizeof *crash_signals)

/* Settled at the first question, which may come before our constructor. */
static bool is_wanted(void) {
  static enum { UNASKED, YES, NO } answer;
  if (answer == UNASKED) {
    const char *setting = getenv(FF_ENV_CRASHES);
    answer = getenv(FF_ENV_WATCHER) && !(setting && !strcmp(setting, "0")) ? YES : NO;
  }
  return answer == YES;
}

static bool means_a_crash(int number) {
  for (size_t i = 0; i < CRASH_SIGNALS; i++)
    if (crash_signals[i] == number) return is_wanted();
  return false;
}

static struct sigaction default_action(void) {
  struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  return action;
}

/* For SA_RESETHAND, where the kernel has just put the real default back. */
static void once(int number, siginfo_t *info, void *context) {
  struct sigaction action = default_action();
  real_sigaction(number, &action, NULL);
  wishes[number].handler(number, info, context);
}

static struct sigaction as_installed(int number, struct sigaction action) {
  if (action.sa_handler == SIG_DFL) return default_action();
  if (action.sa_handler == SIG_IGN || action.sa_sigaction == on_crash || action.sa_sigaction == once) return action;
  wishes[number] = (struct wish){action.sa_sigaction, action.sa_flags};
  /* With this, the kernel leaves the fault's details on the stack, where they outlast a handler's raise(). */
  action.sa_flags |= SA_SIGINFO;
  if (action.sa_flags & SA_RESETHAND) action.sa_sigaction = once;
  return action;
}

static void as_wished(struct sigaction *action, struct wish wish) {
  if (action->sa_sigaction == on_crash) {
    *action = (struct sigaction){.sa_handler = SIG_DFL};
  } else if (wish.handler && (action->sa_sigaction == once || action->sa_sigaction == wish.handler)) {
    action->sa_sigaction = wish.handler;
    action->sa_flags = (action->sa_flags & ~SA_SIGINFO) | (wish.flags & SA_SIGINFO);
  }
}

static int exchange(int number, const struct sigaction *action, struct sigaction *old) {
  struct wish before = wishes[number];
  struct sigaction installed;
  if (action) installed = as_installed(number, *action);
  int result = real_sigaction(number, action ? &installed : NULL, old);
  if (!result && old) as_wished(old, before);
  return result;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  return (means_a_crash(number) ? exchange : real_sigaction)(number, action, old);
}

static sighandler_t exchange_handler(int number, sighandler_t handler, int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
  if (!(flags & SA_NODEFER)) sigaddset(&action.sa_mask, number);
  return exchange(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  if (means_a_crash(number) && handler != SIG_ERR) return exchange_handler(number, handler, SA_RESTART);
  return real_signal(number, handler);
}

/* What `signal` is in a program compiled as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  if (means_a_crash(number) && handler != SIG_ERR) return exchange_handler(number, handler, SA_RESETHAND | SA_NODEFER);
  return real_sysv_signal(number, handler);
}

/* AddressSanitizer refuses to start behind any preloaded library, lest that one define malloc. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* No handler can run on a stack that has overflowed. Untouched, these pages cost nothing. */
static void add_spare_stack(void) {
  stack_t present;
  if (sigaltstack(NULL, &present) || !(present.ss_flags & SS_DISABLE)) return;
  char *pages = mmap(NULL, GUARD_PAGES + SPARE_STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages != MAP_FAILED && !mprotect(pages + GUARD_PAGES, SPARE_STACK, PROT_READ | PROT_WRITE))
    sigaltstack(&(stack_t){.ss_sp = pages + GUARD_PAGES, .ss_size = SPARE_STACK}, NULL);
}

__attribute__((constructor)) static void install(void) {
  int saved_errno = errno;
  const char *watcher = getenv(FF_ENV_WATCHER);
  if (is_wanted() && watcher) {
    report_prepare(watcher);
    add_spare_stack();
    struct sigaction ours = default_action(), present;
    for (size_t i = 0; i < CRASH_SIGNALS; i++)
      if (!real_sigaction(crash_signals[i], NULL, &present) && present.sa_handler == SIG_DFL)
        real_sigaction(crash_signals[i], &ours, NULL);
  }
  errno = saved_errno;
}

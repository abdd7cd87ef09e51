/* libc's ways to start a program, each with the environment that inheritance.h describes. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "export.h"
#include "inheritance.h"

static __typeof__(&execve) next_execve, next_execvpe;
static __typeof__(&fexecve) next_fexecve;
static __typeof__(&posix_spawn) next_spawn, next_spawnp;

/* Before glibc 2.36, dlsym finds the oldest version, which gives a file that is no program to the shell. */
#if defined(__x86_64__)
#define NEXT_SPAWN(name) dlvsym(RTLD_NEXT, name, "GLIBC_2.15")
#else
#define NEXT_SPAWN(name) dlsym(RTLD_NEXT, name)
#endif

/* Now, since dlsym is not safe after a fork. Another library's constructor may call us before ours has run. */
__attribute__((constructor)) static void find_next(void) {
  if (next_spawnp) return;
  next_execve = (__typeof__(&execve))dlsym(RTLD_NEXT, "execve");
  next_execvpe = (__typeof__(&execve))dlsym(RTLD_NEXT, "execvpe");
  next_fexecve = (__typeof__(&fexecve))dlsym(RTLD_NEXT, "fexecve");
  next_spawn = (__typeof__(&posix_spawn))NEXT_SPAWN("posix_spawn");
  next_spawnp = (__typeof__(&posix_spawn))NEXT_SPAWN("posix_spawnp");
}

static int execute(const char *program, bool searches, char *const *arguments, char *const *environment) {
  find_next();
  return (searches ? next_execvpe : next_execve)(program, arguments, INHERITED(environment));
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[]) { return execute(path, false, argv, envp); }
EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) { return execute(file, true, argv, envp); }
EXPORT int execv(const char *path, char *const argv[]) { return execute(path, false, argv, environ); }
EXPORT int execvp(const char *file, char *const argv[]) { return execute(file, true, argv, environ); }

EXPORT int fexecve(int file, char *const argv[], char *const envp[]) {
  find_next();
  return next_fexecve(file, argv, INHERITED(envp));
}

static int execute_list(const char *program, bool searches, bool has_environment, const char *first, va_list rest) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char *argument = first; argument; argument = va_arg(counting, char *)) count++;
  va_end(counting);
  char **arguments = alloca(count * sizeof *arguments);
  for (size_t i = 0; i < count; i++) arguments[i] = i ? va_arg(rest, char *) : (char *)first;
  return execute(program, searches, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_FORM(name, searches, has_environment)                              \
  EXPORT int name(const char *program, const char *first, ...) {                \
    va_list rest;                                                               \
    va_start(rest, first);                                                      \
    int result = execute_list(program, searches, has_environment, first, rest); \
    va_end(rest);                                                               \
    return result;                                                              \
  }
LIST_FORM(execl, false, false)
LIST_FORM(execlp, true, false)
LIST_FORM(execle, false, true)

#define SPAWN_FORM(name, next)                                                                 \
  EXPORT int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,  \
                  const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
    find_next();                                                                               \
    return next(pid, program, actions, attributes, argv, INHERITED(envp));                     \
  }
SPAWN_FORM(posix_spawn, next_spawn)
SPAWN_FORM(posix_spawnp, next_spawnp)

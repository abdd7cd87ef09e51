/* Loads the proxy when one of CUDA's libraries arrives, and only then.
 *
 * The C runtime gives every library an _init that calls __gmon_start__, a hook for profilers, if anything defines it.
 * That is after the loader has found and relocated the library as it would without us, and before any of its code, or
 * of the code that needs it, has run. The loader's lock is held. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "channel.h"
#include "dladdr.h"
#include "self.h"

typedef void splice_call(const void *code);

static bool starts_with(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

static splice_call *load_proxy(struct self self, bool is_for_driver) {
  char *path = alloca(self.folder_length + sizeof "/" FF_PROXY);
  strcpy(mempcpy(path, self.path, self.folder_length), "/" FF_PROXY);
  void *proxy = dlopen(path, RTLD_NOW);
  splice_call *splice = proxy ? (splice_call *)dlsym(proxy, "firstfault_splice") : NULL;
  if (splice) find_original = (original_call *)dlsym(proxy, "firstfault_original");
  const char *error = splice ? NULL : dlerror(); /* The job must not find it there. */
  if (error && is_for_driver) channel_say_unrecorded(error);
  return splice;
}

__attribute__((visibility("default"))) void __gmon_start__(void) {
  static splice_call *splice;
  const void *caller = __builtin_return_address(0);
  struct library library = {.path = ""};
  const char *name = library_at((uintptr_t)caller, &library) ? strrchr(library.path, '/') : NULL;
  name = name ? name + 1 : library.path;
  bool is_driver = starts_with(name, "libcuda.so");
  if (!is_driver && !starts_with(name, "libcudnn") && !starts_with(name, "libcublas") && !starts_with(name, "libcurand"))
    return;
  const char *watcher = getenv(FF_ENV_WATCHER);
  if (!watcher) return;
  int saved_errno = errno;
  channel_configure(watcher);
  if (splice || (splice = load_proxy(find_self(), is_driver))) splice(caller);
  errno = saved_errno;
}

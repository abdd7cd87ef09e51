/* Programs find a library's folder from the address of one of its functions, which may now be that of our wrapper. */
#include "dladdr.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "export.h"

original_call *find_original;
static __typeof__(&dladdr1) next_dladdr1;

#if defined(__x86_64__)
#define OLDEST_VERSION "GLIBC_2.3.3"
#else
#define OLDEST_VERSION "GLIBC_2.17"
#endif

/* Now, since this clears the error that the job may be about to ask for. Not by dlsym: tools that take that over call
 * dladdr in it. */
__attribute__((constructor)) static void find_next(void) {
  static bool has_begun;
  if (has_begun) return;
  has_begun = true;
  next_dladdr1 = (__typeof__(&dladdr1))dlvsym(RTLD_NEXT, "dladdr1", OLDEST_VERSION);
}

static int describe(const void *address, Dl_info *info, void **extra, int flags) {
  find_next();
  if (!next_dladdr1) return 0;
  const char *name = NULL;
  const void *real = find_original ? find_original(address, &name) : address;
  int found = next_dladdr1(real, info, extra, flags);
  if (found && name) info->dli_sname = name, info->dli_saddr = (void *)address;
  return found;
}

EXPORT int dladdr(const void *address, Dl_info *info) { return describe(address, info, NULL, 0); }
EXPORT int dladdr1(const void *address, Dl_info *info, void **extra, int flags) { return describe(address, info, extra, flags); }

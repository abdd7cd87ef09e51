/* Names that the preloaded library, the proxy and the watcher agree on. */
#pragma once

/* The loader complains of a preload that it can't find, so ours has a name that it finds everywhere. It looks on
 * LD_LIBRARY_PATH first. Where our file is absent, or of another word size, it goes on to its cache, which compares
 * numbers by value and so offers the system's libutil.so.1. musl takes the name for its own.
 *
 * A setuid program's loader looks in neither place, but passes in silence over a name of 255 characters, which is also
 * the longest that a file can have. The watcher makes that name a link to libutil.so.01. */
#define FF_TIMES_3(text) text text text
#define FF_PRELOAD "libutil.so." FF_TIMES_3(FF_TIMES_3(FF_TIMES_3(FF_TIMES_3("000")))) "1"
_Static_assert(sizeof FF_PRELOAD == 255 + 1, "setuid programs would complain");
#define FF_PROXY "libfirstfault_proxy.so" /* in the same folder */

#define FF_ENV_WATCHER "FIRSTFAULT_WATCHER"
#define FF_ENV_MARKS "FIRSTFAULT_MARKS"
#define FF_ENV_IMAGES "FIRSTFAULT_KEEP_IMAGES"
#define FF_ENV_CRASHES "FIRSTFAULT_CRASHES"
#define FF_ENV_RANKS "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"

#include "inheritance.h"

#include <errno.h>
#include <unistd.h>

#include "self.h"

#define PRELOAD "LD_PRELOAD="
#define LIBRARY_PATH "LD_LIBRARY_PATH="
#define MOST_ROOM (64 << 10) /* of a stack whose size we don't know */

static struct self self;

__attribute__((constructor)) static void remember_self(void) { self = find_self(); }

static const char *value_of(const char *entry, const char *name) {
  return strncmp(entry, name, strlen(name)) ? NULL : entry + strlen(name);
}

static const char *find_entry(const char *list, const char *separators, const char *entry, size_t length) {
  for (size_t found; list && *list; list += found + (list[found] != 0))
    if ((found = strcspn(list, separators)) == length && !memcmp(list, entry, length)) return list;
  return NULL;
}

static const char *find_preload(const char *list) { return find_entry(list, ": ", FF_PRELOAD, strlen(FF_PRELOAD)); }

struct inheritance inheritance_plan(char *const *given) {
  struct inheritance plan = {.given = given};
  bool is_watched = false;
  if (!given || !self.folder_length) return plan;
  for (; given[plan.count]; plan.count++) {
    const char *entry = given[plan.count];
    if (value_of(entry, PRELOAD)) plan.preload = value_of(entry, PRELOAD);
    if (value_of(entry, LIBRARY_PATH)) plan.library_path = value_of(entry, LIBRARY_PATH);
    is_watched |= value_of(entry, FF_ENV_WATCHER "=") != NULL;
  }
  int saved_errno = errno;
  bool is_listed = find_preload(plan.preload);
  bool can_load = !access(self.path, R_OK); /* A chroot may hide the file. */
  errno = saved_errno;
  plan.drops_preload = is_listed && !can_load;
  plan.adds_preload = is_watched && can_load && !is_listed;
  plan.adds_folder = is_watched && can_load && !find_entry(plan.library_path, ":;", self.path, self.folder_length);
  if (!plan.drops_preload && !plan.adds_preload && !plan.adds_folder) return plan;
  size_t room = (plan.count + 3) * sizeof *given + sizeof PRELOAD ":" FF_PRELOAD + sizeof LIBRARY_PATH ":" +
                self.folder_length + strlen(plan.preload ? plan.preload : "") +
                strlen(plan.library_path ? plan.library_path : "");
  plan.room = room <= MOST_ROOM ? room : 0;
  return plan;
}

/* Returns the end of what it wrote. An empty entry would mean the working directory, so none is added. */
static char *write_appended(char *to, const char *name, const char *list, const char *entry, size_t length) {
  to = stpcpy(to, name);
  if (list && *list) to = stpcpy(stpcpy(to, list), ":");
  return stpcpy(mempcpy(to, entry, length), "") + 1;
}

char *const *inheritance_build(const struct inheritance *plan, void *room) {
  char **entry = room, *text = (char *)(entry + plan->count + 3);
  for (char *const *given = plan->given; given < plan->given + plan->count; given++) {
    bool is_replaced = ((plan->adds_preload || plan->drops_preload) && value_of(*given, PRELOAD)) ||
                       (plan->adds_folder && value_of(*given, LIBRARY_PATH));
    if (!is_replaced) *entry++ = *given;
  }
  if (plan->adds_folder)
    text = write_appended(*entry++ = text, LIBRARY_PATH, plan->library_path, self.path, self.folder_length);
  if (plan->adds_preload) write_appended(*entry++ = text, PRELOAD, plan->preload, FF_PRELOAD, strlen(FF_PRELOAD));
  if (plan->drops_preload && strcmp(plan->preload, FF_PRELOAD)) {
    const char *ours = find_preload(plan->preload);
    strcpy(mempcpy(stpcpy(*entry++ = text, PRELOAD), plan->preload, (size_t)(ours - plan->preload)), ours + strlen(FF_PRELOAD));
  }
  *entry = NULL;
  return room;
}

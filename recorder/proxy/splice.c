#include "splice.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "elf_edit.h"

#if defined(__x86_64__)
#define HOLDS_ADDRESS(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#elif defined(__aarch64__)
#define HOLDS_ADDRESS(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#error "The recorder supports x86-64 and AArch64."
#endif

/* A GNU hash table gives no count, but its last chain ends at the last symbol. */
static uint32_t count_hashed(const uint32_t *table) {
  uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
  const uint32_t *buckets = table + 4 + 2 * table[2], *chains = buckets + bucket_count;
  for (uint32_t i = 0; i < bucket_count; i++)
    if (buckets[i] > last) last = buckets[i];
  if (!last || last < first_hashed) return 0;
  while (!(chains[last - first_hashed] & 1)) last++;
  return last + 1;
}

bool splice_find_library(const void *code, struct spliced_library *library) {
  struct link_map *map;
  if (!dladdr1(code, &(Dl_info){0}, (void **)&map, RTLD_DL_LINKMAP)) return false;
  const uint32_t *gnu = elf_dynamic_address(map, DT_GNU_HASH), *classic = elf_dynamic_address(map, DT_HASH);
  const char *strings = elf_dynamic_address(map, DT_STRTAB);
  Elf64_Sym *symbols = elf_dynamic_address(map, DT_SYMTAB);
  if (!strings || !symbols) return false;
  *library = (struct spliced_library){map->l_name, strings + elf_dynamic_value(map, DT_SONAME), strings, map->l_addr,
                                      symbols, symbols + (gnu ? count_hashed(gnu) : classic ? classic[1] : 0)};
  return true;
}

Elf64_Sym *splice_find_function(const struct spliced_library *library, const char *name) {
  for (Elf64_Sym *symbol = library->symbols; symbol < library->end; symbol++)
    if (!strcmp(library->strings + symbol->st_name, name) && splice_address(library, symbol)) return symbol;
  return NULL;
}

struct rebinding {
  const struct spliced_library *library;
  const struct detour *detours;
  size_t count;
  uintptr_t lowest, highest;
};

static void rebind_table(const struct rebinding *work, const struct link_map *user, const Elf64_Rela *slots, size_t size) {
  const Elf64_Sym *symbols = elf_dynamic_address(user, DT_SYMTAB);
  const char *strings = elf_dynamic_address(user, DT_STRTAB);
  for (size_t i = 0; slots && i < size / sizeof *slots; i++) {
    if (!HOLDS_ADDRESS(ELF64_R_TYPE(slots[i].r_info)) || slots[i].r_offset % sizeof(uint64_t)) continue;
    uint64_t *slot = (uint64_t *)(user->l_addr + slots[i].r_offset), bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (bound < work->lowest || bound > work->highest) continue;
    for (const struct detour *detour = work->detours; detour < work->detours + work->count; detour++)
      if (bound == work->library->bias + detour->symbol->st_value &&
          !strcmp(strings + symbols[ELF64_R_SYM(slots[i].r_info)].st_name, work->library->strings + detour->symbol->st_name))
        elf_overwrite(slot, (uintptr_t)detour->to);
  }
}

static int rebind(struct dl_phdr_info *loaded, size_t size, void *work) {
  (void)size;
  struct link_map user = {.l_addr = loaded->dlpi_addr};
  for (const Elf64_Phdr *segment = loaded->dlpi_phdr; segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++)
    if (segment->p_type == PT_DYNAMIC) user.l_ld = (Elf64_Dyn *)(loaded->dlpi_addr + segment->p_vaddr);
  if (!user.l_ld) return 0;
  size_t relative = elf_dynamic_value(&user, DT_RELACOUNT); /* These come first, and are most. */
  const Elf64_Rela *data = elf_dynamic_address(&user, DT_RELA);
  if (data) rebind_table(work, &user, data + relative, elf_dynamic_value(&user, DT_RELASZ) - relative * sizeof *data);
  rebind_table(work, &user, elf_dynamic_address(&user, DT_JMPREL), elf_dynamic_value(&user, DT_PLTRELSZ));
  return 0;
}

static struct original {
  const struct original *older;
  const void *wrapper, *real;
  const char *name;
} *newest;

static void remember(const struct spliced_library *library, const struct detour *detour) {
  struct original *original = malloc(sizeof *original);
  if (!original) return;
  *original = (struct original){newest, detour->to, splice_address(library, detour->symbol), library->strings + detour->symbol->st_name};
  __atomic_store_n(&newest, original, __ATOMIC_RELEASE);
}

/* For recorder/preload/dladdr.c: the function that a wrapper stands for, and its name. Any other address stays. */
EXPORT const void *firstfault_original(const void *address, const char **name) {
  for (const struct original *each = __atomic_load_n(&newest, __ATOMIC_ACQUIRE); each; each = each->older)
    if (each->wrapper == address) return *name = each->name, each->real;
  return address;
}

bool splice_apply(const struct spliced_library *library, const struct detour *detours, size_t count) {
  size_t size = (size_t)(library->end - library->symbols) * sizeof *library->symbols;
  int protection = elf_unprotect(library->symbols, size);
  if (!protection) return false;
  struct rebinding work = {library, detours, count, UINTPTR_MAX, 0};
  for (const struct detour *detour = detours; detour < detours + count; detour++) {
    uintptr_t real = library->bias + detour->symbol->st_value;
    remember(library, detour);
    if (real < work.lowest) work.lowest = real;
    if (real > work.highest) work.highest = real;
  }
  dl_iterate_phdr(rebind, &work);
  for (const struct detour *detour = detours; detour < detours + count; detour++)
    detour->symbol->st_value = (uintptr_t)detour->to - library->bias;
  elf_protect(library->symbols, size, protection);
  return true;
}

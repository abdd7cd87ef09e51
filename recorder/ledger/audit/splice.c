/* Splices the ledger into cuDNN, cuBLAS and cuRAND.
 *
 * The loader finds and maps each library as it would without us. Before anything is bound to it, the values of the
 * watched functions in its own symbol table are pointed at thunks. So no name, version or search path changes, and
 * every way of binding is covered: lazy, immediate, dlsym and dlvsym. There is no la_symbind, which before glibc 2.35
 * misses immediate binding. */
#include "splice.h"

#include <sys/mman.h>

#include "calls.h"
#include "symbols.h"

#define SPLICES 1024
#define THUNK_SIZE 32
#define LIBRARIES 32
#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

__attribute__((used)) struct splice splices[SPLICES];
static struct link ledger;
static bool enabled;

/* A thunk only jumps, since an older glibc's unwinder can't pass a frame in the auditor's namespace. */
extern const char thunks[] __attribute__((visibility("hidden")));
_Static_assert(sizeof(struct splice) == 32, "the thunks step through the splices by this size");
__asm__(".pushsection .text\n"
        ".balign " NUMBER(THUNK_SIZE) "\n"
        "thunks:\n"
        ".set .Loffset, 0\n"
        ".rept " NUMBER(SPLICES) "\n"
#if defined(__x86_64__)
        "  .byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */
        "  leaq splices+.Loffset(%rip), %r11\n"
        "  movq %r11, %xmm7\n"
        "  jmp *(%r11)\n"
#else
        "  hint 34\n" /* bti c */
        "  adrp x16, splices+.Loffset\n"
        "  add x16, x16, :lo12:splices+.Loffset\n"
        "  fmov d7, x16\n"
        "  ldr x17, [x16]\n"
        "  br x17\n"
#endif
        "  .balign " NUMBER(THUNK_SIZE) "\n"
        "  .set .Loffset, .Loffset + 32\n"
        ".endr\n"
        ".popsection\n");

/* A library keeps its splices for when it is loaded again. No other may have them: at exit, a closed library stays
 * mapped, and threads may still call it. */
static struct library {
  struct file_id file;
  uintptr_t *cookie; /* NULL while it is closed */
  uint32_t first, count;
} libraries[LIBRARIES];

__attribute__((constructor)) static void configure(int argc, char **argv, char **environment) {
  (void)argc, (void)argv;
  if (!environment) return;
  symbols_learn_page_size(environment);
  ledger.splices = splices;
  enabled = true;
  for (; *environment; environment++)
    if (same_text(*environment, FF_ENV_HANDLES "=0") || same_text(*environment, FF_ENV_MEMORY "=0")) enabled = false;
}

/* Descriptors need no driver, and a handle's creation is what loads it, so the proxy may come too late for them. */
static uintptr_t create_early(SHORT_PARAMETERS, UNUSED_REALS, double passed) {
  const struct splice *splice = link_splice(passed);
  uintptr_t result = ((short_call *)splice->real)(SHORT_ARGUMENTS), arguments[] = {SHORT_ARGUMENTS};
  char kind;
  if (!(int)result) link_note_early(&ledger, link_created(splice->call, arguments, &kind));
  return result;
}

static const struct library_call *watched(struct symbols symbols, const Elf64_Sym *symbol) {
  bool defined = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
  return defined ? find_call(symbols.strings + symbol->st_name) : NULL;
}

static struct library *claim(struct file_id file, uint32_t count) {
  for (struct library *library = libraries; library < libraries + LIBRARIES; library++) {
    if (!library->cookie && library->count == count && same_file(library->file, file)) return library;
    if (library->count) continue;
    if (ledger.count + count > SPLICES) return NULL;
    library->file = file, library->first = ledger.count, library->count = count;
    ledger.count += count;
    return library;
  }
  return NULL;
}

/* All of a library's calls or none, so that no creation is seen without its destruction. */
static bool splice_into(const struct link_map *map, uintptr_t *cookie) {
  struct symbols symbols = library_symbols(map);
  uint32_t count = 0;
  for (const Elf64_Sym *symbol = symbols.first; symbol < symbols.end; symbol++) count += watched(symbols, symbol) != NULL;
  if (!count) return true;
  struct file_id file;
  int protection = symbols_protection(map, symbols, &file);
  struct library *library = protection ? claim(file, count) : NULL;
  if (!library || !symbols_protect(symbols, protection | PROT_WRITE)) return false;
  library->cookie = cookie;
  struct splice *splice = &splices[library->first];
  for (Elf64_Sym *symbol = symbols.first; symbol < symbols.end; symbol++) {
    if (!watched(symbols, symbol)) continue;
    splice->call = watched(symbols, symbol);
    splice->name = symbols.strings + symbol->st_name;
    splice->real = (void *)(map->l_addr + symbol->st_value);
    void *wrapper = ledger.wrappers[splice->call->role];
    splice->target = wrapper ? wrapper : splice->call->role == CREATES ? (void *)create_early : splice->real;
    symbol->st_value = (uintptr_t)thunks + (uintptr_t)(splice++ - splices) * THUNK_SIZE - map->l_addr;
  }
  symbols_protect(symbols, protection);
  return true;
}

/* Its constructor then takes the splices over. */
static void introduce_to_proxy(const struct link_map *map) {
  struct symbols symbols = library_symbols(map);
  for (const Elf64_Sym *symbol = symbols.first; symbol < symbols.end; symbol++)
    if (symbol->st_shndx != SHN_UNDEF && same_text(symbols.strings + symbol->st_name, LINK_SYMBOL))
      *(struct link **)(map->l_addr + symbol->st_value) = &ledger;
}

void splice_library(const struct link_map *map, uintptr_t *cookie) {
  if (!enabled) return;
  const char *soname = library_soname(map);
  if (same_text(soname, "libcuda.so.1")) introduce_to_proxy(map);
  if (is_watched_library(soname) && !splice_into(map, cookie)) __atomic_store_n(&ledger.incomplete, true, __ATOMIC_RELAXED);
}

EXPORT unsigned la_objclose(uintptr_t *cookie) {
  for (struct library *library = libraries; library < libraries + LIBRARIES; library++)
    if (library->cookie == cookie) library->cookie = NULL;
  return 0;
}

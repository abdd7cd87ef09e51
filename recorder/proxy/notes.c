#include "notes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "session.h"

#define TEXT_LIMIT 8192
/* The watcher's routine copies hold only the newest details, so notes that stay the same are written again. */
#define REWRITE_AFTER (64u << 10)

struct text {
  size_t size;
  char bytes[TEXT_LIMIT];
};

/* A thread that has noted something. */
struct author {
  struct author *next;
  uint64_t stored, stored_edition;
  struct text text;
};

static HOT_DATA bool ever_noted;
static struct text for_all;
static uint64_t edition; /* of `for_all` */
static struct author nobody, *authors;
static _Thread_local struct author *self;
static pthread_key_t author_key;

static void retire(void *author) {
  session_lock();
  struct author **link = &authors;
  while (*link != author) link = &(*link)->next;
  *link = (*link)->next;
  session_unlock();
  self = NULL;
  free(author);
}

static bool enrol(void) {
  static bool has_key;
  if (!has_key) has_key = !pthread_key_create(&author_key, retire);
  struct author *author = has_key ? calloc(1, sizeof *author) : NULL;
  if (!author || pthread_setspecific(author_key, author)) {
    free(author);
    return false;
  }
  author->next = authors;
  self = authors = author;
  return true;
}

static void set_text(struct text *text, const char *bytes, size_t size) {
  ever_noted = true;
  text->size = size <= TEXT_LIMIT ? size : 0;
  memcpy(text->bytes, bytes, text->size);
}

/* Replaces the calling thread's notes. It calls nothing in the driver, and starts no recording. */
EXPORT void firstfault_note(const char *bytes, size_t size) {
  session_lock();
  if (self || enrol()) {
    set_text(&self->text, bytes, size);
    self->stored = 0;
  }
  session_unlock();
}

/* Replaces the notes that all threads share. */
EXPORT void firstfault_label(const char *bytes, size_t size) {
  session_lock();
  set_text(&for_all, bytes, size);
  edition++;
  session_unlock();
}

/* Autograd's threads work for whoever called `backward()`, which is known only when a single thread has notes. */
static struct author *only_author(void) {
  struct author *found = &nobody;
  for (struct author *each = authors; each; each = each->next) {
    if (!each->text.size) continue;
    if (found != &nobody) return &nobody;
    found = each;
  }
  return found;
}

static ASIDE uint64_t store(bool in_backward) {
  struct author *author = self && self->text.size ? self : in_backward ? only_author() : &nobody;
  if (!for_all.size && !author->text.size) return 0;
  if (!author->stored || author->stored_edition != edition || session.details.end - author->stored > REWRITE_AFTER) {
    author->stored =
        ARENA_ADD(&session.details, FF_NOTES, {for_all.bytes, for_all.size}, {author->text.bytes, author->text.size});
    author->stored_edition = edition;
  }
  return author->stored;
}

uint64_t notes_store(bool in_backward) { return RARELY(ever_noted) ? store(in_backward) : 0; }

/* Runs `printenv LD_PRELOAD LD_LIBRARY_PATH` through each of libc's calls, with both variables replaced. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS "printenv", "LD_PRELOAD", "LD_LIBRARY_PATH", NULL
#define FORKED(call) \
    if (!vfork()) call, _exit(127); \
    wait(NULL)

int main(int argc, char **argv) {
    const char *path = argv[argc - 2], *name = argv[argc - 1];
    char *words[] = {WORDS};
    pid_t child;
    setenv("LD_PRELOAD", "libm.so.6", 1), setenv("LD_LIBRARY_PATH", "/theirs", 1);
    FORKED(execve(path, words, environ));
    FORKED(execv(path, words));
    FORKED(execvp(name, words));
    FORKED(execvpe(name, words, environ));
    FORKED(execl(path, WORDS));
    FORKED(execlp(name, WORDS));
    FORKED(execle(path, WORDS, environ));
    FORKED(fexecve(open(path, O_RDONLY), words, environ));
    posix_spawn(&child, path, NULL, NULL, words, environ), wait(NULL);
    posix_spawnp(&child, name, NULL, NULL, words, environ), wait(NULL);
}

/* Preloaded, it refuses every file lock, as an NFS mount without a lock daemon does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int fcntl(int file, int command, ...) {
    if (command == F_SETLK || command == F_SETLKW) {
        char mark[4096];
        snprintf(mark, sizeof mark, "%s/lock-refused", getenv("MARKS"));
        close(creat(mark, 0666));
        errno = ENOLCK;
        return -1;
    }
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return ((int (*)(int, int, ...)) dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}

int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));

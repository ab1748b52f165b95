/* Preloaded, this moves /proc/meminfo and /sys under $FAKE_ROOT, for the calls that the shim uses. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *moved(const char *path, char *room)
{
    const char *root = getenv("FAKE_ROOT");
    if (!root || (strcmp(path, "/proc/meminfo") && strncmp(path, "/sys/class/", 11)
                  && strncmp(path, "/sys/kernel/debug/", 18)))
        return path;
    snprintf(room, 4096, "%s%s", root, path);
    return room;
}

int open(const char *path, int flags, ...)
{
    char room[4096];
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(moved(path, room), flags, mode);
}

void *opendir(const char *path)
{
    char room[4096];
    return ((void *(*)(const char *))dlsym(RTLD_NEXT, "opendir"))(moved(path, room));
}

FILE *fopen(const char *path, const char *mode)
{
    char room[4096];
    return ((FILE *(*)(const char *, const char *))dlsym(RTLD_NEXT, "fopen"))(moved(path, room), mode);
}

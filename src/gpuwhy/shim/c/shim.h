/* What the shim's files offer each other. Nothing here takes a lock, so a fork cannot strand one. */
#ifndef GPUWHY_SHIM_H
#define GPUWHY_SHIM_H

#include <stdbool.h>
#include <stddef.h>

#include "abi.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* files.c: each leaves errno as it was, and gives false if there is no such value. */
bool read_text(const char *path, char *text, size_t size);
bool read_number(const char *path, long long *number);
bool read_beside(const char *name, char *text, size_t size);

/* real.c */
typedef void (*function)(void);
function find_real(const char *name, _Atomic(function) *known);

/* Sets `answer` to what the library behind us says to this call. */
#define ASK_REAL(answer, name, types, ...)                                  \
    do {                                                                    \
        static _Atomic(function) known;                                     \
        function real = known;                                              \
        if (!real)                                                          \
            real = find_real(name, &known);                                 \
        answer = real ? ((status(*) types)real)(__VA_ARGS__) : NO_FUNCTION; \
    } while (0)

/* identify.c */
enum kind { DISCRETE = 1, GB10, OTHER_INTEGRATED };
enum kind kind_of(handle device);
void forget_kinds(void);

/* sources.c: the kernel's own figures. Each gives false, and writes nothing, if there is none. */
enum { MOST_PROCESSES = 256 };
bool system_memory(struct memory *memory);
bool jetson_degrees(int32_t *degrees);
bool jetson_megahertz(unsigned clock, unsigned *megahertz);
bool jetson_fan_percent(unsigned *percent);
bool jetson_fan_rpm(unsigned *rpm);
bool jetson_processes(struct process_v1 found[MOST_PROCESSES], unsigned *count);

#endif

/* Times NVML calls in the real library and through the proxy, in alternating rounds of one process.
 * Prints a line a call: name, status, and the median nanoseconds of each side. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 201 };
/* Each takes a device, then a number or not, then somewhere to write, and perhaps its size. */
typedef int (*call)(void *, void *, void *);

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double time_calls(call function, void **arguments, int times)
{
    double start = now();
    for (int n = 0; n < times; n++)
        function(arguments[0], arguments[1], arguments[2]);
    return (now() - start) / times;
}

int main(int argc, char **argv)
{
    void *libraries[2] = {dlopen(argv[1], RTLD_NOW), dlopen(argv[2], RTLD_NOW)}, *gpu;
    long out[16];
    if (!libraries[0] || !libraries[1] || ((int (*)(void))dlsym(libraries[1], "nvmlInit_v2"))()
        || ((int (*)(int, void **))dlsym(libraries[1], "nvmlDeviceGetHandleByIndex_v2"))(0, &gpu))
        return fputs("NVML did not start\n", stderr), 1;
    struct {
        const char *name;
        void *arguments[3];
    } calls[] = {
        {"nvmlDeviceGetName", {gpu, out, (void *)96}},
        {"nvmlDeviceGetPowerUsage", {gpu, out}},
        {"nvmlDeviceGetMemoryInfo", {gpu, out}},
        {"nvmlDeviceGetTemperature", {gpu, 0, out}},
        {"nvmlDeviceGetClockInfo", {gpu, 0, out}},
        {"nvmlDeviceGetFanSpeed", {gpu, out}},
        {"nvmlDeviceGetCurrPcieLinkWidth", {gpu, out}},
        {"nvmlDeviceGetMaxPcieLinkWidth", {gpu, out}},
    };
    for (size_t n = 0; n < sizeof calls / sizeof *calls; n++) {
        void **arguments = calls[n].arguments;
        call sides[2] = {dlsym(libraries[0], calls[n].name), dlsym(libraries[1], calls[n].name)};
        double spent[2][ROUNDS];
        int status = sides[1](arguments[0], arguments[1], arguments[2]);
        int times = 1 + 2e6 / time_calls(sides[0], arguments, 20); /* about 2 ms a round */
        for (int turn = 0; turn < 2 * ROUNDS; turn++) {
            int side = (turn ^ turn / 2) & 1; /* each goes first in turn */
            spent[side][turn / 2] = time_calls(sides[side], arguments, times);
        }
        for (int side = 0; side < 2; side++)
            qsort(spent[side], ROUNDS, sizeof(double), by_value);
        printf("%s %d %.1f %.1f\n", calls[n].name, status, spent[0][ROUNDS / 2], spent[1][ROUNDS / 2]);
    }
    return argc != 3;
}

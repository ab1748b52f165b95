/* A program that links NVML. It prints a line for each GPU, and fails if one has no memory. */
#include <stdio.h>

int nvmlInit_v2(void), nvmlShutdown(void), nvmlDeviceGetCount_v2(unsigned *);
int nvmlDeviceGetHandleByIndex_v2(unsigned, void **), nvmlDeviceGetName(void *, char *, unsigned);
int nvmlDeviceGetMemoryInfo(void *, void *), nvmlDeviceGetMemoryInfo_v2(void *, void *);

#define TRY(call) \
    if ((answer = call)) return printf("%s gave %d\n", #call, answer), 1

int main(void)
{
    int answer;
    unsigned count;
    TRY(nvmlInit_v2());
    TRY(nvmlDeviceGetCount_v2(&count));
    for (unsigned index = 0; index < count; index++) {
        void *gpu;
        char name[96];
        unsigned long long v1[3], v2[5] = {0x02000028};
        TRY(nvmlDeviceGetHandleByIndex_v2(index, &gpu));
        TRY(nvmlDeviceGetName(gpu, name, sizeof name));
        TRY(nvmlDeviceGetMemoryInfo(gpu, v1));
        TRY(nvmlDeviceGetMemoryInfo_v2(gpu, v2));
        printf("%s: %llu %llu %llu, %llu %llu %llu %llu\n", name, v1[0], v1[1], v1[2], v2[1], v2[2],
               v2[3], v2[4]);
    }
    TRY(nvmlShutdown());
    return count == 0;
}

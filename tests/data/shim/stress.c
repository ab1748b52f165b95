/* Sixteen threads start, query and stop NVML at once, while the first forks children that query.
 * Every GPU must give memory, and a GB10 alone must withhold its link. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int nvmlInit_v2(void), nvmlShutdown(void), nvmlDeviceGetCount_v2(unsigned *);
int nvmlDeviceGetHandleByIndex_v2(unsigned, void **), nvmlDeviceGetName(void *, char *, unsigned);
int nvmlDeviceGetMemoryInfo(void *, void *), nvmlDeviceGetMemoryInfo_v2(void *, void *);
int nvmlDeviceGetTemperature(void *, int, unsigned *), nvmlDeviceGetClockInfo(void *, int, unsigned *);
int nvmlDeviceGetFanSpeed(void *, unsigned *), nvmlDeviceGetCurrPcieLinkWidth(void *, unsigned *);
int nvmlDeviceGetComputeRunningProcesses_v3(void *, unsigned *, void *);

#define MUST(truth) \
    if (!(truth)) fprintf(stderr, "failed: %s\n", #truth), _exit(1)

static pthread_barrier_t ready;
static int rounds;

static void query(void)
{
    unsigned count, value;
    MUST(nvmlDeviceGetCount_v2(&count) == 0 && count > 0);
    for (unsigned index = 0; index < count; index++) {
        void *gpu;
        char name[96];
        unsigned long long v1[3], v2[5] = {0x02000028}, processes[4][3];
        MUST(nvmlDeviceGetHandleByIndex_v2(index, &gpu) == 0);
        MUST(nvmlDeviceGetName(gpu, name, sizeof name) == 0);
        MUST(nvmlDeviceGetMemoryInfo(gpu, v1) == 0 && v1[0] == v1[1] + v1[2]);
        MUST(nvmlDeviceGetMemoryInfo_v2(gpu, v2) == 0 && v2[1] == v1[0]);
        MUST(nvmlDeviceGetTemperature(gpu, 0, &value) == 0);
        MUST(nvmlDeviceGetClockInfo(gpu, 1, &value) == 0);
        MUST(nvmlDeviceGetFanSpeed(gpu, &value) == (strstr(name, "Orin") ? 0 : 3));
        MUST(nvmlDeviceGetCurrPcieLinkWidth(gpu, &value) == (strstr(name, "H100") ? 0 : 3));
        MUST(nvmlDeviceGetComputeRunningProcesses_v3(gpu, (value = 4, &value), processes) == 0);
    }
}

static void *work(void *unused)
{
    pthread_barrier_wait(&ready);
    for (int round = 0; round < rounds; round++) {
        MUST(nvmlInit_v2() == 0);
        query();
        MUST(nvmlShutdown() == 0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[16];
    int forks = atoi(argv[2]), status;
    rounds = atoi(argv[1]);
    MUST(nvmlInit_v2() == 0);
    pthread_barrier_init(&ready, NULL, 17);
    for (int n = 0; n < 16; n++)
        MUST(pthread_create(&threads[n], NULL, work, NULL) == 0);
    pthread_barrier_wait(&ready);
    while (forks--) {
        if (fork() == 0) {
            alarm(20); /* a lock that was held at the fork would hang us */
            query();
            _exit(0);
        }
        MUST(wait(&status) > 0 && status == 0);
    }
    for (int n = 0; n < 16; n++)
        pthread_join(threads[n], NULL);
    return puts("clean") < 0;
}

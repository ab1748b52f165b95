/* A libnvidia-ml.so.1 that answers as owners report of their boards. It shares no declaration with
 * the shim. FAKE_NVML lists its GPUs, such as "gb10,h100", and is read at each first nvmlInit. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long long u64;
enum { NS = 3 };

static const struct board {
    const char *key, *name;
    unsigned pci_id, major, minor;
    u64 memory;
    int sensors, pcie; /* whether it answers those; memory_status is what a memory query gives */
    int memory_status;
} boards[] = {
    {"gb10", "NVIDIA GB10", 0x2e1210de, 12, 1, 0, 1, 1, NS},
    {"gb10-by-name", "NVIDIA GB10", 0, 12, 1, 0, 1, 1, NS},
    {"gb10-by-id", "NVIDIA Graphics Device", 0x2e1210de, 12, 1, 0, 1, 1, NS},
    {"gb10-lost", "NVIDIA GB10", 0x2e1210de, 12, 1, 0, 1, 1, 15},
    {"gb10-mended", "NVIDIA GB10", 0x2e1210de, 12, 1, 100ULL << 30, 1, 1, 0},
    {"n1x", "NVIDIA Graphics Device", 0x2e0310de, 12, 1, 0, 1, 1, NS},
    {"thor", "NVIDIA Thor", 0x2b0010de, 11, 0, 0, 0, 1, NS},
    {"thor-595", "NVIDIA Thor", 0x2b0010de, 11, 0, 0, 1, 1, NS},
    {"orin", "Orin (nvgpu)", 0, 8, 7, 0, 0, 0, NS},
    {"h100", "NVIDIA H100 80GB HBM3", 0x233010de, 9, 0, 80ULL << 30, 1, 5, 0},
    /* These refuse too, and must be left so. */
    {"gh200", "NVIDIA GH200 480GB", 0x234210de, 9, 0, 0, 0, 4, NS},
    {"gb200", "NVIDIA GB200", 0x294110de, 10, 0, 0, 0, 4, NS},
    {"gb100", "NVIDIA GB100", 0x290110de, 10, 0, 0, 0, 4, NS},
    {"novel", "NVIDIA Novel", 0x3fff10de, 13, 0, 0, 0, 4, NS},
};
static struct gpu { const struct board *board; } gpus[8];
static unsigned gpu_count;
static _Atomic int starts;
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

#define CHECK(gpu) \
    if (!starts) return 1; \
    if (gpu < gpus || gpu >= gpus + gpu_count) return 2
#define GIVE(out, when, value) \
    CHECK(gpu); \
    if (!(when)) return NS; \
    if (!out) return 2; \
    return *out = (value), 0
#define GIVE_TEXT(...) return snprintf(out, size, __VA_ARGS__) < (int)size ? 0 : 7

int nvmlInit_v2(void)
{
    const char *fault = getenv("FAKE_NVML_INIT"), *chosen = getenv("FAKE_NVML");
    char list[200], *rest;
    if (fault && strcmp(fault, "crash") == 0) abort();
    if (fault) return atoi(fault);
    pthread_mutex_lock(&starting);
    if (!starts) {
        gpu_count = 0;
        snprintf(list, sizeof list, "%s", chosen ? chosen : "gb10");
        for (char *key = strtok_r(list, ",", &rest); key; key = strtok_r(NULL, ",", &rest))
            for (size_t n = 0; n < sizeof boards / sizeof *boards; n++)
                if (strcmp(key, boards[n].key) == 0) gpus[gpu_count++].board = &boards[n];
    }
    starts++;
    pthread_mutex_unlock(&starting);
    return 0;
}
int nvmlInit(void) { return nvmlInit_v2(); }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return starts ? (starts--, 0) : 1; }
const char *nvmlErrorString(int code) { return code == NS ? "Not Supported" : code ? "Error" : "Success"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { GIVE_TEXT("580.95.05"); }
int nvmlSystemGetNVMLVersion(char *out, unsigned size) { GIVE_TEXT("13.580.95.05"); }
int nvmlSystemGetCudaDriverVersion(int *out) { return *out = 13000, 0; }
int nvmlSystemGetCudaDriverVersion_v2(int *out) { return *out = 13000, 0; }
int nvmlDeviceGetCount_v2(unsigned *out) { return starts ? (*out = gpu_count, 0) : 1; }
int nvmlDeviceGetCount(unsigned *out) { return nvmlDeviceGetCount_v2(out); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **out)
{
    struct gpu *gpu = gpus + index;
    GIVE(out, 1, gpu);
}
int nvmlDeviceGetHandleByIndex(unsigned index, struct gpu **out) { return nvmlDeviceGetHandleByIndex_v2(index, out); }
int nvmlDeviceGetHandleByUUID(const char *uuid, struct gpu **out) { return nvmlDeviceGetHandleByIndex_v2(uuid[strlen(uuid) - 1] - '0', out); }
int nvmlDeviceGetIndex(struct gpu *gpu, unsigned *out) { GIVE(out, 1, gpu - gpus); }
int nvmlDeviceGetName(struct gpu *gpu, char *out, unsigned size) { CHECK(gpu); GIVE_TEXT("%s", gpu->board->name); }

int nvmlDeviceGetUUID(struct gpu *gpu, char *out, unsigned size)
{
    CHECK(gpu);
    GIVE_TEXT("GPU-fa4efa4e-0000-0000-0000-%012d", (int)(gpu - gpus));
}

int nvmlDeviceGetCudaComputeCapability(struct gpu *gpu, int *major, int *minor)
{
    CHECK(gpu);
    return *major = gpu->board->major, *minor = gpu->board->minor, 0;
}

int nvmlDeviceGetPciInfo_v3(struct gpu *gpu, unsigned *out)
{
    CHECK(gpu);
    if (!gpu->board->pci_id) return NS;
    memset(out, 0, 68);
    out[4] = 15, out[5] = gpu - gpus + 1, out[7] = gpu->board->pci_id;
    sprintf((char *)out, "000F:%02X:00.0", out[5] & 255);
    sprintf((char *)out + 36, "0000000F:%02X:00.0", out[5] & 255);
    return 0;
}

int nvmlDeviceGetMemoryInfo_v2(struct gpu *gpu, u64 *out)
{
    CHECK(gpu);
    if (gpu->board->memory_status) return gpu->board->memory_status;
    if (!out) return 2;
    out[1] = gpu->board->memory, out[2] = 1 << 29, out[4] = 1 << 29, out[3] = out[1] - (1 << 30);
    return 0;
}

/* Like the real library, it calls its own export, which binds to the proxy. */
int nvmlDeviceGetMemoryInfo(struct gpu *gpu, u64 *out)
{
    u64 newer[5] = {0x02000028};
    CHECK(gpu);
    if (gpu->board->memory_status) return gpu->board->memory_status;
    int answer = nvmlDeviceGetMemoryInfo_v2(gpu, newer);
    out[0] = newer[1], out[1] = newer[3], out[2] = newer[2] + newer[4];
    return answer;
}

int nvmlDeviceGetUtilizationRates(struct gpu *gpu, u64 *out) { GIVE(out, gpu->board->pci_id, 37); }
int nvmlDeviceGetTemperature(struct gpu *gpu, int sensor, unsigned *out) { GIVE(out, gpu->board->sensors, 41); }
int nvmlDeviceGetPowerUsage(struct gpu *gpu, unsigned *out) { GIVE(out, gpu->board->sensors, 12000); }
int nvmlDeviceGetClockInfo(struct gpu *gpu, int clock, unsigned *out) { GIVE(out, gpu->board->sensors && clock < 2, 2405); }
int nvmlDeviceGetCurrPcieLinkGeneration(struct gpu *gpu, unsigned *out) { GIVE(out, gpu->board->pcie, gpu->board->pcie); }
int nvmlDeviceGetMaxPcieLinkGeneration(struct gpu *gpu, unsigned *out) { GIVE(out, gpu->board->pcie, gpu->board->pcie); }
int nvmlDeviceGetCurrPcieLinkWidth(struct gpu *gpu, unsigned *out) { GIVE(out, gpu->board->pcie, gpu->board->pcie > 1 ? 16 : 1); }
int nvmlDeviceGetMaxPcieLinkWidth(struct gpu *gpu, unsigned *out) { GIVE(out, gpu->board->pcie, 16); }

int nvmlDeviceGetComputeRunningProcesses_v3(struct gpu *gpu, unsigned *count, u64 *out)
{
    CHECK(gpu);
    if (!gpu->board->sensors) return NS;
    if (*count == 0) return *count = 1, 7;
    out[0] = getpid(), out[1] = 3ULL << 30, out[2] = ~0ULL;
    return *count = 1, 0;
}
int nvmlDeviceGetComputeRunningProcesses_v2(struct gpu *gpu, unsigned *count, u64 *out) { return nvmlDeviceGetComputeRunningProcesses_v3(gpu, count, out); }

/* A call of some later driver, with more arguments than fit in registers. */
double nvmlOfTheFuture(int a, int b, int c, int d, int e, int f, int g, int h, int i, double x)
{
    return a + b + c + d + e + f + g + h + i + x;
}

static int refuse(void) { return NS; }

int nvmlInternalGetExportTable(void **out, const void *id)
{
    static void *table[1024] = {(void *)sizeof table, [1 ... 1023] = refuse};
    return *out = table, 0;
}

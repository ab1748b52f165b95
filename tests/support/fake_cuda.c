/* A libcuda.so.1 with no GPU behind it. fake_cuda.py describes its settings.
 * Device memory is host memory, and each kernel is computed here in C. */
#define _GNU_SOURCE
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WRONG = -1, MOST_GPUS = 16 };
struct gpu { char name[96]; int target; size_t free_bytes, total_bytes; };
struct module { int target, is_ptx; char *text; };
struct function { struct module *module; char name[128]; };

static struct gpu gpus[MOST_GPUS];
static int gpu_count, current = -1, sticky;
static char *events;

/* Another test's kernels: returns 1 if it ran the one named. `ptx` is NULL for machine code. */
__attribute__((weak)) int fake_extra_launch(const char *name, const char *ptx, int gpu,
                                            unsigned blocks, unsigned threads, void **arguments);

static int setting(const char *name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

/* Looks for "WHERE=" or "GPU:WHERE=" among the faults, and acts on it. */
static int fault(int gpu, const char *where) {
  char all[1024], own[200], any[200];
  snprintf(all, sizeof all, " %s", getenv("FAKE_CUDA_FAULTS") ?: "");
  snprintf(own, sizeof own, " %d:%s=", gpu, where);
  snprintf(any, sizeof any, " %s=", where);
  const char *found = strstr(all, own) ?: strstr(all, any);
  if (!found) return 0;
  const char *action = strchr(found, '=') + 1;
  if (!strncmp(action, "crash", 5)) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(SIGSEGV);
  }
  while (!strncmp(action, "hang", 4)) pause();
  return strncmp(action, "wrong", 5) ? atoi(action) : WRONG;
}

#define ENTER(gpu) do { int code = sticky ?: fault(gpu, __func__); if (code > 0) return code; } while (0)

int cuInit(unsigned flags) {
  ENTER(-1);
  char *list = strdup(getenv("FAKE_CUDA_GPUS") ?: "");
  gpu_count = 0;
  for (char *row = strtok(list, ";"); row && gpu_count < MOST_GPUS; row = strtok(NULL, ";")) {
    struct gpu *gpu = &gpus[gpu_count++];
    sscanf(row, "%95[^|]|%d|%zu", gpu->name, &gpu->target, &gpu->free_bytes);
    gpu->total_bytes = (size_t)24 << 30;
  }
  free(list);
  puts("a driver may print");
  fflush(stdout);
  return gpu_count ? 0 : 100;
}

int cuDriverGetVersion(int *version) { *version = setting("FAKE_CUDA_VERSION", 13000); return 0; }
int cuDeviceGetCount(int *count) { ENTER(-1); *count = gpu_count; return 0; }
int cuDeviceGet(int *device, int n) { ENTER(n); *device = n; return n < gpu_count ? 0 : 101; }
int cuDeviceGetName(char *name, int size, int n) { ENTER(n); snprintf(name, size, "%s", gpus[n].name); return 0; }
int cuDeviceGetUuid(unsigned char *uuid, int n) { memset(uuid, 0xA0 + n, 16); return 0; }
int cuDeviceTotalMem_v2(size_t *size, int n) { *size = gpus[n].total_bytes; return 0; }

int cuGetErrorName(int code, const char **name) {
  *name = code == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : code == 46 ? "CUDA_ERROR_DEVICE_UNAVAILABLE" : NULL;
  return *name ? 0 : 1;
}

int cuDeviceGetAttribute(int *value, int attribute, int n) {
  switch (attribute) {
    case 13: *value = 1695000; break;
    case 16: *value = setting("FAKE_CUDA_SMS", 82); break;
    case 33: *value = 1 + n; break;
    case 75: *value = gpus[n].target / 10; break;
    case 76: *value = gpus[n].target % 10; break;
    default: *value = 0;
  }
  return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int n) { ENTER(n); *context = &gpus[n]; return 0; }
int cuDevicePrimaryCtxRelease_v2(int n) { return 0; }
int cuCtxSetCurrent(struct gpu *context) { current = context - gpus; return 0; }
int cuCtxSynchronize(void) { ENTER(current); return 0; }

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
  *free_bytes = gpus[current].free_bytes;
  *total = gpus[current].total_bytes;
  return 0;
}

int cuMemAlloc_v2(void **address, size_t size) {
  ENTER(current);
  if (size > gpus[current].free_bytes) return 2;
  *address = calloc(1, size);
  return *address ? 0 : 2;
}

int cuMemFree_v2(void *address) { ENTER(current); free(address); return 0; }
int cuMemAllocHost_v2(void **address, size_t size) { ENTER(current); *address = calloc(1, size); return 0; }
int cuMemFreeHost(void *address) { free(address); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { ENTER(current); memcpy(to, from, size); return 0; }

int cuMemcpyHtoD_v2(char *to, void *from, size_t size) {
  ENTER(current);
  memcpy(to, from, size);
  if (fault(current, __func__) == WRONG) to[size / 2] ^= 1;
  return 0;
}

int cuEventCreate(void **event, unsigned flags) { *event = ++events; return 0; }
int cuEventRecord(void *event, void *stream) { return 0; }
int cuEventSynchronize(void *event) { return 0; }
int cuEventDestroy_v2(void *event) { return 0; }

int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  *milliseconds = setting("FAKE_CUDA_MICROSECONDS", 1000) / 1000.0f;
  return 0;
}

static int fits(int is_ptx, int target, int exact) {
  int own = gpus[current].target;
  return exact ? target == own : target <= own && (is_ptx || target / 10 == own / 10);
}

#define AT(type, base, offset) ({ type value; memcpy(&value, (base) + (offset), sizeof value); value; })

static int fatbin_answer(const char *image) {
  int found[3] = {0}; /* by kind: the answer, plus one */
  const char *end = image + 16 + AT(uint64_t, image, 8);
  for (const char *at = image + 16; at < end; at += AT(uint32_t, at, 4) + AT(uint64_t, at, 8)) {
    int kind = AT(uint16_t, at, 0), target = AT(uint32_t, at, 0x1C);
    char where[32];
    snprintf(where, sizeof where, "%s_%d", kind == 1 ? "compute" : "sm", target);
    if (kind <= 2 && fits(kind == 1, target, AT(uint64_t, at, 0x28) & 0x100000))
      found[kind] = fault(current, where) + 1;
  }
  if (found[2]) return found[2] - 1;
  if (found[1]) return setting("CUDA_DISABLE_PTX_JIT", 0) ? 223 : found[1] - 1;
  return 209;
}

int cuModuleLoadData(struct module **handle, const char *image) {
  ENTER(current);
  struct module module = {0};
  int code;
  if (AT(uint32_t, image, 0) == 0xBA55ED50) {
    code = fatbin_answer(image);
  } else if (!memcmp(image, "\177ELF", 4)) {
    module.target = (unsigned char)image[image[8] == 7 ? 0x30 : 0x31];
    code = setting("FAKE_CUDA_VERSION", 13000) < 12000 ? 200 : fits(0, module.target, 0) ? 0 : 209;
  } else if (strstr(image, ".target sm_")) {
    module = (struct module){atoi(strstr(image, ".target sm_") + 11), 1, strdup(image)};
    code = setting("CUDA_DISABLE_PTX_JIT", 0) ? 223 : fault(current, "jit") ?: fits(1, module.target, 0) ? 0 : 218;
  } else {
    code = 200;
  }
  if (!code) *handle = memcpy(malloc(sizeof module), &module, sizeof module);
  return code;
}

int cuModuleLoadDataEx(struct module **handle, const char *image, unsigned count, int *options, void **values) {
  int code = cuModuleLoadData(handle, image);
  if (code == 218 && count == 2) snprintf(values[0], (size_t)values[1], "ptxas fatal : no\n");
  return code;
}

int cuModuleUnload(struct module *module) { free(module->text); free(module); return 0; }

int cuModuleGetFunction(struct function **handle, struct module *module, const char *name) {
  ENTER(current);
  if (module->is_ptx && !strstr(module->text, name)) return 500;
  *handle = malloc(sizeof **handle);
  (*handle)->module = module;
  snprintf((*handle)->name, sizeof (*handle)->name, "%s", name);
  return 0;
}

static float from_half(uint16_t bits) {
  float size = bits & 0x7FFF ? ldexpf(1024 + (bits & 1023), (bits >> 10 & 31) - 25) : 0;
  return bits >> 15 ? -size : size;
}

#define EACH_THREAD for (size_t i = 0; i < count; i++)

/* The self-test's kernels, written from their PTX and not from the references in Python. */
static int compute(const char *name, size_t count, void *input, void *output) {
  uint32_t *in = input, *out = output;
  if (!strcmp(name, "integers")) EACH_THREAD {
    uint32_t a = in[2 * i], b = in[2 * i + 1];
    out[4 * i] = a * b + a;
    out[4 * i + 1] = (uint64_t)a * b >> 32;
    out[4 * i + 2] = __builtin_popcount(a) + 64 * (b ? __builtin_clz(b) : 32);
    out[4 * i + 3] = (int32_t)(a ^ b) >> (b & 31);
  } else if (!strcmp(name, "fp32")) EACH_THREAD {
    float *x = (float *)input + 3 * i, *y = (float *)output + 2 * i;
    y[0] = x[0] * x[1] + x[2];
    y[1] = fmaf(x[0], x[1], x[2]);
  } else if (!strcmp(name, "fp64")) EACH_THREAD {
    double *x = (double *)input + 3 * i, *y = (double *)output + 2 * i;
    y[0] = x[0] * x[1] + x[2];
    y[1] = fma(x[0], x[1], x[2]);
  } else if (!strcmp(name, "shared_memory")) EACH_THREAD {
    uint32_t *block = in + i / 256 * 256, t = i % 256;
    out[i] = block[255 - t] + 3 * block[(t * 33 + 1) & 255];
  } else if (!strcmp(name, "atomics")) EACH_THREAD {
    uint32_t *bin = out + (in[i] & 15);
    bin[0] += in[i];
    bin[16] = bin[16] > in[i] ? bin[16] : in[i];
    bin[32]++;
  } else if (!strcmp(name, "shuffles")) EACH_THREAD {
    uint32_t *warp = in + i / 32 * 32;
    if (i % 32) out[2 * i] = out[2 * i - 2];
    else for (int lane = out[2 * i] = 0; lane < 32; lane++) out[2 * i] += warp[lane];
    out[2 * i + 1] = warp[in[i] & 31];
  } else if (!strcmp(name, "tensor_cores")) for (size_t warp = 0; warp < count / 32; warp++) {
    float both[512], *product = (float *)output + 256 * warp;
    for (int n = 0; n < 512; n++) both[n] = from_half(((uint16_t *)input)[512 * warp + n]);
    for (int n = 0; n < 256; n++) {
      product[n] = 0;
      for (int k = 0; k < 16; k++) product[n] += both[n / 16 * 16 + k] * both[256 + n % 16 * 16 + k];
    }
  } else return 0;
  return 1;
}

int cuLaunchKernel(struct function *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                   unsigned by, unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
  ENTER(current);
  int code = fault(current, function->name);
  unsigned blocks = gx * gy * gz, threads = bx * by * bz;
  if (code > 0) { sticky = code; return 0; } /* as on a GPU, it shows at the next call, and stays */
  if (fake_extra_launch && fake_extra_launch(function->name, function->module->text, current, blocks, threads, arguments))
    return 0;
  char *output = *(char **)arguments[1];
  if (!compute(function->name, (size_t)blocks * threads, *(void **)arguments[0], output)) return 400;
  if (code == WRONG) output[40] ^= 1;
  return 0;
}

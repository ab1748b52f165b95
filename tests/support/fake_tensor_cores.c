/* The kernels of `rate` for the fake libcuda, and a cuBLAS. FAKE_RATE_* set what they report. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double setting(const char *name, double otherwise) {
  return getenv(name) ? atof(getenv(name)) : otherwise;
}

static int size_of(const char *type) {
  return strstr(type, "16") ? 2 : strstr(type, "32") ? 4 : 1;
}

static double get(const char *type, const void *data, size_t n) {
  const char *at = (const char *)data + n * size_of(type);
  uint32_t bits = 0;
  float single;
  memcpy(&bits, at, size_of(type));
  if (!strcmp(type, "s8")) return (int8_t)bits;
  if (!strcmp(type, "f16") || !strcmp(type, "e4m3")) {
    int width = *type == 'f' ? 10 : 3, range = *type == 'f' ? 5 : 4, one = 1 << width;
    int exponent = bits >> width & ((1 << range) - 1), bias = (1 << (range - 1)) - 1;
    double size = ldexp(bits % one + (exponent ? one : 0), (exponent ?: 1) - bias - width);
    return bits >> (width + range) ? -size : size;
  }
  if (!strcmp(type, "bf16")) bits <<= 16;
  memcpy(&single, &bits, 4);
  return single;
}

static void put(const char *type, void *data, size_t n, double value) {
  float single = value;
  uint32_t bits;
  memcpy(&bits, &single, 4);
  if (*type == 's') bits = (int32_t)value;
  if (!strcmp(type, "bf16")) bits >>= 16;
  if (!strcmp(type, "f16")) {
    int exponent = (bits >> 23 & 255) - 112;
    bits = (bits >> 16 & 0x8000) | (exponent > 0 ? exponent << 10 | (bits >> 13 & 1023) : 0);
  }
  memcpy((char *)data + n * size_of(type), &bits, size_of(type));
}

#define ARGUMENT(type, n) (*(type *)arguments[n])

/* A row of A and a column of B each lie in one group of four lanes, in the same order. */
static void mma(const char *ptx, int gpu, unsigned blocks, unsigned threads, void **arguments) {
  int m, k, iterations = ARGUMENT(int, 3);
  char total[8], operand[8];
  sscanf(strstr(ptx, "mma.sync"), "mma.sync.aligned.m%dn8k%d.row.col.%7[^.].%7[^.]", &m, &k, total, operand);
  int a = m * k / 32, b = k / 4, c = m / 4, packed = 4 / size_of(operand);
  char *output = ARGUMENT(char *, 1);
  for (unsigned thread = 0; thread < threads; thread++)
    for (int element = 0; element < c; element++) {
      double sum = 0;
      unsigned row_lane = thread & ~3u, column_lane = (thread & ~31u) + 4 * (2 * (thread & 3) + element % 2);
      for (int lane = 0; lane < 4; lane++)
        for (int n = 0; n < b; n++) {
          int in_a = (n / packed * (m / 8) + element / 2) * packed + n % packed;
          sum += get(operand, ARGUMENT(void *, 0), (row_lane + lane) * (a + b) + in_a) *
                 get(operand, ARGUMENT(void *, 0), (column_lane + lane) * (a + b) + a + n);
        }
      if (!strcmp(operand, getenv("FAKE_RATE_WRONG") ?: "") && thread == 77) sum += 1;
      for (int chain = 0; chain < 8; chain++)
        put(total, output, (thread * 8 + chain) * c + element, chain + iterations * sum);
    }
  size_t block_size = threads * 8 * c * size_of(total);
  for (unsigned block = 1; block < blocks; block++) memcpy(output + block * block_size, output, block_size);
  if (setting("FAKE_RATE_BAD_SM", 0)) output[block_size] ^= 1;

  static int launches;
  double rate = setting("FAKE_RATE_PEAK", 1024) * 2 / size_of(operand);
  if (!strcmp(total, "f32") && gpu >= setting("FAKE_RATE_FULL_GPUS", 0)) rate /= setting("FAKE_RATE_DIVISOR", 2);
  rate /= 1.002 + setting("FAKE_RATE_JITTER", 0) * (launches++ % 3);
  struct { uint64_t cycles; uint32_t sm, spare; } *report = ARGUMENT(void *, 2);
  for (unsigned block = 0; block < blocks; block++) {
    report[block].cycles = 2.0 * m * 8 * k * 8 * (threads / 32) * iterations / rate;
    report[block].sm = setting("FAKE_RATE_SHARED_SMS", 0) ? block / 2 : block;
  }
}

int fake_extra_launch(const char *name, const char *ptx, int gpu, unsigned blocks, unsigned threads, void **arguments) {
  if (!strcmp(name, "mma")) {
    mma(ptx, gpu, blocks, threads, arguments);
  } else if (!strcmp(name, "watch")) {
    ARGUMENT(uint64_t *, 0)[0] = ARGUMENT(uint64_t, 1) * setting("FAKE_RATE_OTHERS", 0);
    ARGUMENT(uint64_t *, 0)[1] = ARGUMENT(uint64_t, 1);
  } else if (!strcmp(name, "fill")) {
    const char *type = strstr(ptx, "global.b8") ? "s8" : strstr(ptx, "global.b32") ? "f32" : strstr(ptx, "rn.f16") ? "f16" : "bf16";
    srand(ARGUMENT(unsigned, 1) + 2);
    for (size_t n = 0; n < (size_t)blocks * threads; n++)
      put(type, ARGUMENT(void *, 0), n, (rand() % 401 - 200) / (*type == 's' ? 4.0 : 128.0));
  } else return 0;
  return 1;
}

int cublasCreate_v2(void **handle) { return setting("FAKE_RATE_CUBLAS_STATUS", 0); }
int cublasGetVersion_v2(void *handle, int *version) { *version = 120804; return 0; }

int cublasGemmEx(void *handle, int transpose_a, int transpose_b, int m, int n, int k, void *alpha, void *a, int a_type,
                 int lda, void *b, int b_type, int ldb, void *beta, void *c, int c_type, int ldc, int compute, int algorithm) {
  const char *types[] = {[0] = "f32", [2] = "f16", [3] = "s8", [10] = "s32", [14] = "bf16"};
  double scale = compute == 72 ? *(int *)alpha : get(compute == 64 ? "f16" : "f32", alpha, 0);
  for (int column = 0; column < n; column++)
    for (int row = 0; row < m; row++) {
      double sum = !strcmp(types[a_type], getenv("FAKE_RATE_WRONG") ?: "");
      for (int i = 0; i < k; i++)
        sum += get(types[a_type], a, transpose_a ? row * lda + i : i * lda + row) * get(types[b_type], b, column * ldb + i);
      put(types[c_type], c, column * ldc + row, scale * sum);
    }
  return 0;
}

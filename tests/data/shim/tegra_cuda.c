/* Enough of libcuda.so.1 to list one GPU: Xavier's, or with FAKE_DISCRETE a card. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? 100 : 0;
}
int cuDriverGetVersion(int *version) { return *version = 11040, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid(unsigned char *uuid, int device) { return memset(uuid, 0xab, 16), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = 1 << 30, 0; }

/* A name that the proxy does not know, so that only CUDA's flag can tell. */
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "GV11B") < 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == 18 ? !getenv("FAKE_DISCRETE") : attribute == 75 ? 7 : attribute == 76 ? 2 : 0;
    return 0;
}

#include "kernel/precision.h"

static double put32(void *array, int64_t at, double x) { return ((float *)array)[at] = (float)x; }
static double put64(void *array, int64_t at, double x) { return ((double *)array)[at] = x; }
static double get32(const void *array, int64_t at) { return ((const float *)array)[at]; }
static double get64(const void *array, int64_t at) { return ((const double *)array)[at]; }

const NumberType FLOAT32 = {sizeof(float), FLT_EPSILON / 2, FLT_MIN, 1e15, 1e-18, put32, get32};
const NumberType FLOAT64 = {sizeof(double), DBL_EPSILON / 2, DBL_MIN, 1e300,
                            0x1p-900,       put64,           get64};

#include "kernel/precision.h"

static void put32(void *array, const int64_t *places, double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        values[i] = ((float *)array)[places ? places[i] : i] = (float)values[i];
}

static void put64(void *array, const int64_t *places, double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ((double *)array)[places ? places[i] : i] = values[i];
}

static double get32(const void *array, int64_t at) { return ((const float *)array)[at]; }
static double get64(const void *array, int64_t at) { return ((const double *)array)[at]; }

const NumberType FLOAT32 = {sizeof(float), FLT_EPSILON / 2, FLT_MIN, 1e15, 1e-18, put32, get32};
const NumberType FLOAT64 = {sizeof(double), DBL_EPSILON / 2, DBL_MIN, 1e300,
                            0x1p-900,       put64,           get64};

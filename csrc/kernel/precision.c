#include "kernel/precision.h"

#include <float.h>

const NumberType FLOAT32 = {sizeof(float), FLT_EPSILON / 2, FLT_MIN, 1e15, 1e-18};
const NumberType FLOAT64 = {sizeof(double), DBL_EPSILON / 2, DBL_MIN, 1e300, 0x1p-900};

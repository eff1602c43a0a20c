/* The plain twin of mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32. The layout is that of
 * "Matrix Fragments for mma.m16n8k16 with floating point type" in the PTX manual.
 *
 * That leaves the order and the rounding of the sum open. Here the products are exact, each addend
 * loses what lies below the 24 bits of the largest, and the sum is cut toward zero. */
#include <math.h>

#include "parts.h"

enum { M = 16, N = 8, K = 16 };

typedef union {
    double value;
    uint64_t bits;
} Double;

static double element(const unsigned *registers, int i) {
    const union {
        unsigned bits;
        float value;
    } number = {registers[i / 2] >> 16 * (i % 2) << 16};
    return number.value;
}

static float toward_zero(double exact) {
    union {
        float value;
        unsigned bits;
    } nearest = {exact};
    nearest.bits -= fabs(nearest.value) > fabs(exact);
    return nearest.value;
}

/* c += a B, for one row. The plain sum only tells of infinities and NaN. */
static void multiply_row(float c[N], const double a[K], double b[K][N]) {
    double largest[N], plain[N], scale[N], units[N];
    for (int n = 0; n < N; n++)
        plain[n] = c[n], largest[n] = fabs(plain[n]);
    for (int k = 0; k < K; k++)
#pragma GCC unroll 1 /* so that it is this loop that is vectorised */
        for (int n = 0; n < N; n++) {
            const double product = a[k] * b[k][n];
            plain[n] += product;
            largest[n] = fabs(product) > largest[n] ? fabs(product) : largest[n];
        }
    for (int n = 0; n < N; n++) {
        const Double power = {.bits = (Double){largest[n]}.bits >> 52 << 52};
        scale[n] = power.value ? 0x1p23 / power.value : 1;
        units[n] = trunc(c[n] * scale[n]);
    }
    for (int k = 0; k < K; k++)
#pragma GCC unroll 1
        for (int n = 0; n < N; n++)
            units[n] += trunc(a[k] * b[k][n] * scale[n]);
    for (int n = 0; n < N; n++)
        c[n] = isfinite(plain[n]) ? toward_zero(units[n] / scale[n]) : plain[n];
}

void multiply_fragments(Meeting *const lanes[WARP]) {
    double a[M][K], b[K][N];
    float c[M][N];
    for (int lane = 0; lane < WARP; lane++) {
        const int group = lane >> 2, pair = lane % 4 * 2;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
            a[row][pair + (i & 1) + (i < 4 ? 0 : 8)] = element(lanes[lane]->a, i);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            b[pair + (i & 1) + (i < 2 ? 0 : 8)][group] = element(lanes[lane]->b, i);
            c[i < 2 ? group : group + 8][pair + (i & 1)] = lanes[lane]->c[i];
        }
    }
    for (int m = 0; m < M; m++)
        multiply_row(c[m], a[m], b);
    for (int lane = 0; lane < WARP; lane++)
        for (int i = 0; i < 4; i++)
            lanes[lane]->c[i] = c[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
}

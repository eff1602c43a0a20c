/* Element-wise functions that turn a tile of base quantities into kernel values. */
#include "backend/cpu/simd/exponential.h"
#include "backend/cpu/simd/simd.h"

static void gaussian(double gamma, const real *u, real *out, int count) {
    ExpRate rate = exp_rate(2 * gamma);
    if (BITS == 64 && !rate.vanishes) { /* gamma is 0 */
        for (int at = 0; at < count; at++)
            out[at] = 1;
        return;
    }
    rate.vanishes = BITS == 64; /* which the compiler now knows */
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec x[CHAINS];
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            x[c] = load(u + at + c * LANES);
        exp_chains(&rate, x);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            store(out + at + c * LANES, x[c]);
    }
}

static void exponential(const real *u, real *out, int count) {
    const ExpRate rate = exp_rate(1);
    const real highest = BY_PRECISION(87, 709);
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec x[CHAINS];
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            x[c] = load(u + at + c * LANES);
        exp_chains(&rate, x);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            store(out + at + c * LANES,
                  pick((words)(load(u + at + c * LANES) < highest), x[c], splat(INFINITY)));
    }
}

/* exp(-r) times the first `order` + 1 terms of 1 + r + r^2 / 3. */
static void matern(double gamma, int64_t order, const real *u, real *out, int count) {
    const ExpRate rate = exp_rate(1);
    const vec factor = splat((real)max_real(-2 * gamma, -REAL_MAX)), far = splat(1e6);
    const vec linear = splat(order >= 1), quadratic = splat(order >= 2 ? (real)(1 / 3.0) : 0);
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec r[CHAINS], x[CHAINS];
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            r[c] = root(larger(smaller(load(u + at + c * LANES) * factor, far), splat(0)));
            x[c] = -r[c];
        }
        exp_chains(&rate, x);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            store(out + at + c * LANES, x[c] * fuse(fuse(quadratic, r[c], linear), r[c], splat(1)));
    }
}

/* tanh |z| = -m / (2 + m), with m = exp(-2|z|) - 1 formed without cancellation. */
static void sigmoid(real gamma, real coef0, const real *u, real *out, int count) {
    const words sign = (words)splat((real)-0.0);
    const vec saturated = splat(-20);
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec z[CHAINS], x[CHAINS];
        Powers powers;
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            z[c] = fuse(load(u + at + c * LANES), splat(gamma), splat(coef0));
            x[c] = larger((vec)((words)z[c] | sign), saturated);
        }
        split_powers(x, splat((real)(2 * LOG2_E)), 1, EXP2_SERIES, EXP2_TERMS, &powers);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            vec whole = (vec)((words)splat(1) + exponent_of(powers.counts[c]));
            vec m = fuse(powers.series[c] * powers.f[c], whole, whole - 1);
            store(out + at + c * LANES, pick(sign, z[c], m / (m + 2)));
        }
    }
}

INLINE void power(real gamma, real coef0, int64_t degree, const real *u, real *out, int count) {
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec base[CHAINS], value[CHAINS];
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            base[c] = fuse(load(u + at + c * LANES), splat(gamma), splat(coef0));
            value[c] = degree & 1 ? base[c] : splat(1);
        }
        for (int64_t rest = degree >> 1; rest; rest >>= 1)
            UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
                base[c] *= base[c];
                value[c] = rest & 1 ? value[c] * base[c] : value[c];
            }
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            store(out + at + c * LANES, value[c]);
    }
}

/* The usual degrees get loops without branches. */
static void polynomial(real gamma, real coef0, int64_t degree, const real *u, real *out,
                       int count) {
    if (degree == 1)
        power(gamma, coef0, 1, u, out, count);
    else if (degree == 2)
        power(gamma, coef0, 2, u, out, count);
    else if (degree == 3)
        power(gamma, coef0, 3, u, out, count);
    else
        power(gamma, coef0, degree, u, out, count);
}

static void weighted_sum(real a, real b, const real *u, const real *v, real *out, int count) {
    for (int first = 0; first < count; first += CHAINS * LANES)
        UNROLLED_FOR (int at = first, c = 0; c < CHAINS; c++, at += LANES)
            store(out + at, fuse(load(u + at), splat(a), load(v + at) * b));
}

static void times(const real *u, const real *v, real *out, int count) {
    for (int first = 0; first < count; first += CHAINS * LANES)
        UNROLLED_FOR (int at = first, c = 0; c < CHAINS; c++, at += LANES)
            store(out + at, load(u + at) * load(v + at));
}

/* Works in whole chains, for which a tile always has room. */
static void transform(const fsvm_step *step, const void *u, const void *v, void *out, int count) {
    const real a = (real)step->a, b = (real)step->b;
    switch (step->operation) {
    case FSVM_RBF:
        gaussian(step->a, u, out, count);
        break;
    case FSVM_MATERN:
        matern(step->a, step->degree, u, out, count);
        break;
    case FSVM_POLYNOMIAL:
        polynomial(a, b, step->degree, u, out, count);
        break;
    case FSVM_TANH:
        sigmoid(a, b, u, out, count);
        break;
    case FSVM_EXP:
        exponential(u, out, count);
        break;
    case FSVM_SUM:
        weighted_sum(a, b, u, v, out, count);
        break;
    case FSVM_TIMES:
        times(u, v, out, count);
        break;
    }
}

/* The line search of the linear engine: how a smoothed loss's slope changes along a step. */
#if BITS == 64
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

INLINE vec unclipped_shares(const Ramp *ramp, vec residuals) {
    const vec flat = smaller(larger(residuals, splat(-ramp->epsilon)), splat(ramp->epsilon));
    return (residuals - flat) * splat(ramp->slope);
}

INLINE vec clipped_shares(const Ramp *ramp, vec shares) {
    return smaller(larger(shares, splat(ramp->lower)), splat(ramp->upper));
}

static void along_step(const Ramp *ramp, const double *costs, const double *residuals,
                       const double *changes, int64_t count, double length, double out[2]) {
    vec slope = splat(0), curvature = splat(0);
    for (int64_t at = 0; at < count; at += LANES) {
        const vec change = load(changes + at), weighted = load(costs + at) * change;
        const vec before = load(residuals + at);
        const vec after = unclipped_shares(ramp, fuse(change, splat(-length), before));
        const vec inside = clipped_shares(ramp, after);
        slope =
            fuse(clipped_shares(ramp, unclipped_shares(ramp, before)) - inside, weighted, slope);
        curvature = fuse(where((words)(inside == after) & (words)(after != splat(0)), weighted),
                         change, curvature);
    }
    out[0] = sum_of_lanes(slope), out[1] = sum_of_lanes(curvature) * ramp->slope;
}
#endif

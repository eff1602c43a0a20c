/* The scan of a gradient for its worst violators. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

typedef struct {
    vec up, low, free_sum;
    words grower, shrinker, free_count;
} Lanes;

INLINE void scan_vector(const double *gradient, const uint8_t *moves, words places, Lanes *found) {
    uint64_t bytes = 0;
    memcpy(&bytes, moves, LANES);
    const words first = (words){0} + bytes, shifts = 8 * lane_numbers();
    const words grows = (words)((first & (word)CAN_GROW << shifts) != 0);
    const words shrinks = (words)((first & (word)CAN_SHRINK << shifts) != 0);
    const vec x = load(gradient);
    const words higher = grows & (words)(x > found->up), lower = shrinks & (words)(x < found->low);
    found->up = pick(higher, x, found->up);
    found->low = pick(lower, x, found->low);
    found->grower ^= higher & (found->grower ^ places);
    found->shrinker ^= lower & (found->shrinker ^ places);
    found->free_sum += where(grows & shrinks, x);
    found->free_count -= grows & shrinks;
}

static void scan(const double *gradient, const uint8_t *moves, int32_t first, int32_t last,
                 int32_t stride, Buckets *out) {
    vec up = splat(-INFINITY), low = splat(INFINITY), free_sum = splat(0);
    words free_count = {0};
    for (int bucket = 0; bucket < PIECE_BUCKETS; bucket += LANES) {
        Lanes found = {splat(-INFINITY), splat(INFINITY), free_sum,
                       ~(words){0},      ~(words){0},     free_count};
        int64_t at = (int64_t)first + bucket;
        for (; at + LANES <= last; at += stride)
            scan_vector(gradient + at, moves + at, lane_numbers() + (word)at, &found);
        if (at < last) {
            double last_gradients[LANES] = {0};
            uint8_t last_moves[LANES] = {0};
            memcpy(last_gradients, gradient + at, (size_t)(last - at) * sizeof *gradient);
            memcpy(last_moves, moves + at, (size_t)(last - at));
            scan_vector(last_gradients, last_moves, lane_numbers() + (word)at, &found);
        }
        up = larger(found.up, up), low = smaller(found.low, low);
        free_sum = found.free_sum, free_count = found.free_count;
        UNROLLED_FOR (int l = 0; l < LANES; l++) {
            out->growers[bucket + l] = (int32_t)found.grower[l];
            out->shrinkers[bucket + l] = (int32_t)found.shrinker[l];
        }
    }
    out->extremes = (Extremes){largest_lane(up), -largest_lane(-low)};
    out->free_sum = sum_of_lanes(free_sum), out->free_count = 0;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        out->free_count += (int32_t)free_count[l];
}

/* What all of the device's kernels share. No sum's order depends on the launch or on timing. */

#define INLINE __device__ __forceinline__
/* Two blocks at once is the least that hides their loads, and leaves each all its registers. */
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 2)
#define UNROLLED_FOR _Pragma("unroll") for

static constexpr unsigned WHOLE_WARP = 0xffffffffu;

INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

/* The row at a place of the list. Places past its end repeat the last. */
INLINE int row_at(const TaskSide &side, int place) {
    place = min(place, side.count - 1);
    return side.rows ? side.rows[place] : side.first + place;
}

/* A sum, and what rounding has taken from it. */
struct Total {
    double sum, carry;
};

/* By Knuth's two-sum. The order of the two changes no bit. */
INLINE Total operator+(Total x, Total z) {
    const double sum = x.sum + z.sum, taken = sum - x.sum;
    return {sum, (x.carry + z.carry) + ((x.sum - (sum - taken)) + (z.sum - taken))};
}

INLINE Total exact_product(double x, double z) { return {x * z, fma(x, z, -(x * z))}; }

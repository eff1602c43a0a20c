/* The part of CUDA C++ that the back end uses, for the host's compiler. It includes no system
 * header, as those would take longer to compile than the kernels. */
namespace emulation {
#include "registers.h"
}

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ __attribute__((used)) static /* blocks run one at a time */

__global__ emulation::Registers emulation_registers;
#define threadIdx (emulation_registers.thread)
#define blockIdx (emulation_registers.block)
#define gridDim (emulation_registers.grid)

#define UNCHECKED __attribute__((noinline, no_sanitize("address", "undefined"))) static

template <class To, class From> static inline To emulation_cast(From from) {
    return __builtin_bit_cast(To, from);
}

/* ---- Operations of blocks and warps ---- */

UNCHECKED unsigned long long emulation_meet(emulation::Place place, int line,
                                            unsigned long long value, unsigned members = ~0u,
                                            unsigned lane_mask = 0) {
    emulation::Meeting meeting = {place,     line,    value,   members,
                                  lane_mask, nullptr, nullptr, nullptr};
    emulation_registers.meet(&meeting);
    return meeting.value;
}

#define __syncthreads() ((void)emulation_meet(emulation::AT_BARRIER, __LINE__, 1))
#define __syncthreads_and(holds)                                                                   \
    ({ (int)emulation_meet(emulation::AT_BARRIER, __LINE__, int(holds) != 0); })

#define SHUFFLE(Type, Bits)                                                                        \
    static inline Type __shfl_xor_sync(unsigned members, Type value, int lane_mask,                \
                                       int line = __builtin_LINE()) {                              \
        return emulation_cast<Type>((Bits)emulation_meet(                                          \
            emulation::AT_SHUFFLE, line, emulation_cast<Bits>(value), members, lane_mask));        \
    }
SHUFFLE(int, unsigned)
SHUFFLE(float, unsigned)
SHUFFLE(double, unsigned long long)
#undef SHUFFLE

static inline unsigned __ballot_sync(unsigned members, int holds, int line = __builtin_LINE()) {
    unsigned votes = unsigned(holds != 0) << threadIdx.x % 32;
    for (int lane_mask = 1; lane_mask < 32; lane_mask *= 2)
        votes |= __shfl_xor_sync(members, int(votes), lane_mask, line);
    return votes;
}
#define __popc __builtin_popcount

/* mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32, which mma.c computes. */
UNCHECKED void mma_bf16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2],
                        int line = __builtin_LINE()) {
    emulation::Meeting meeting = {emulation::AT_MMA, line, 0, ~0u, 0, c, a, b};
    emulation_registers.meet(&meeting);
}

/* ---- Arithmetic ---- */

#define ORDER(Type)                                                                                \
    static inline Type min(Type a, Type b) { return a < b ? a : b; }                               \
    static inline Type max(Type a, Type b) { return a > b ? a : b; }
ORDER(int)
ORDER(long long)
#undef ORDER

#define EXACT(Type, f)                                                                             \
    static inline Type fma(Type a, Type b, Type c) { return __builtin_fma##f(a, b, c); }           \
    static inline Type fmin(Type a, Type b) { return a < b || b != b ? a : b; }                    \
    static inline Type fmax(Type a, Type b) { return a > b || b != b ? a : b; }                    \
    static inline Type fabs(Type a) { return __builtin_fabs##f(a); }                               \
    static inline Type sqrt(Type a) { return __builtin_sqrt##f(a); }
EXACT(float, f)
EXACT(double, )
#undef EXACT

static inline double __longlong_as_double(long long bits) { return emulation_cast<double>(bits); }

/* CUDA's exp and tanh may be 2 floats or 1 double away from the correctly rounded value. These are,
 * by a hash of the argument, except at 0, 1 and the ends of the range. */
#define INEXACT(Type, Bits, ulps, name, rounded)                                                   \
    UNCHECKED Type name(Type x) {                                                                  \
        const Type y = (Type)rounded(x);                                                           \
        if (!__builtin_isnormal(y * 2) || !__builtin_isnormal(y / 2) || y == 1 || y == -1)         \
            return y;                                                                              \
        const unsigned hash = __builtin_bit_cast(Bits, x) * 0x9e3779b97f4a7c15ull >> 40;           \
        return __builtin_bit_cast(Type,                                                            \
                                  __builtin_bit_cast(Bits, y) + hash % (2 * ulps + 1) - ulps);     \
    }
INEXACT(float, unsigned, 2, exp, __builtin_exp)
INEXACT(float, unsigned, 2, tanh, __builtin_tanh)
INEXACT(double, unsigned long long, 1, exp, __builtin_exp)
INEXACT(double, unsigned long long, 1, tanh, __builtin_tanhl)
#undef INEXACT
#undef UNCHECKED

/* The steps of a kernel program, on one thread's share of a tile. source.c defines `Real`, the
 * type of sums and values; `Stored`, that of the rows; and VALUES_FOR, a loop over the share.
 *
 * A tile's "lanes" are the rows that get sums, as on the CPU, and not a warp's threads. A warp has
 * 32 of the tile's lanes against all of its terms, and each of its threads has 4 by 8 of those
 * values: the ones that the tensor cores' instruction would leave with it. So everything after the
 * sums over columns is the same with or without them. No value depends on its place. */

enum {
    OWN_LANES = 4,
    OWN_TERMS = 8,
    TILE_SIDES = TILE_LANES + TILE_TERMS,
    PACKET_ENTRIES = PACKET_BYTES / sizeof(Stored),
};

typedef Real Values[OWN_LANES][OWN_TERMS];

#define EACH_VALUE                                                                                 \
    VALUES_FOR (int l = 0; l < OWN_LANES; l++)                                                     \
        VALUES_FOR (int t = 0; t < OWN_TERMS; t++)

struct __align__(PACKET_BYTES) Packet {
    Stored entries[PACKET_ENTRIES];
};

/* Both arrays have the lanes, and then the terms. The spare packet spreads rows over the banks. */
struct Shared {
    Packet stage[TILE_SIDES][STAGE_PACKETS + 1];
    int rows[TILE_SIDES];
};

/* The PTX manual's groupID and threadID_in_group. */
INLINE int group_number() { return threadIdx.x % WARP_THREADS / 4; }
INLINE int member_number() { return threadIdx.x % 4; }

/* Where the thread's own lanes and terms stand in the tile. */
INLINE int lane_place(int l) {
    return threadIdx.x / WARP_THREADS * WARP_THREADS + 8 * l + group_number();
}
INLINE int term_place(int t) { return t / 2 * 8 + 2 * member_number() + t % 2; }

struct Tile {
    Shared *shared;
    const Part *lane_parts, *term_parts;
    bool idle; /* the warp's lanes are all past the end, so it only helps to load */

    INLINE long long lane_row(int l) const { return shared->rows[lane_place(l)]; }
    INLINE long long term_row(int t) const { return shared->rows[TILE_LANES + term_place(t)]; }
    INLINE Real lane_offset(int step, int l) const {
        return ((const Real *)lane_parts[step].offsets)[lane_row(l)];
    }
    INLINE Real term_offset(int step, int t) const {
        return ((const Real *)term_parts[step].offsets)[term_row(t)];
    }
};

[[maybe_unused]] constexpr Real SMALLEST = sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022;
[[maybe_unused]] constexpr Real LARGEST = sizeof(Real) == 4 ? 0x1p127 : 0x1p1023;

/* ---- Base quantities ---- */

/* What one column adds, as on the CPU: see simd/terms.h. The last three are differences. */
enum Term { PRODUCT, EXACT_PRODUCT, MINIMUM, OVERLAP, HARMONIC, SQUARE, ABSOLUTE, CHI_SQUARED };

template <Term TERM> INLINE void add_term(Real x, Real z, Real &sum, Real &carry) {
    if constexpr (TERM == PRODUCT) {
        sum = fma(x, z, sum);
    } else if constexpr (TERM == EXACT_PRODUCT) {
        const Total total = Total{sum, carry} + exact_product(x, z);
        sum = total.sum, carry = total.carry;
    } else if constexpr (TERM == MINIMUM) {
        sum += fmin(x, z);
    } else if constexpr (TERM == OVERLAP) {
        sum += fabs(fmin(fmax(z, fmin(x, Real(0))), fmax(x, Real(0))));
    } else if constexpr (TERM == HARMONIC) {
        sum = fma(fmin(x, z), fmax(x, z) / fmax(x + z, SMALLEST), sum);
    } else if constexpr (TERM == SQUARE) {
        sum = fma(x - z, x - z, sum);
    } else if constexpr (TERM == ABSOLUTE) {
        sum += fabs(x - z);
    } else {
        sum = fma(x - z, (x - z) / fmax(x + z, SMALLEST), sum);
    }
}

template <Term TERM> INLINE Real total_of(Real sum, Real carry) {
    return TERM >= SQUARE          ? sum * Real(-0.5)
           : TERM == HARMONIC      ? sum + sum
           : TERM == EXACT_PRODUCT ? sum + carry
                                   : sum;
}

INLINE void add_offsets(const Tile &tile, int step, const Values &u, Values &out) {
    if (!tile.idle)
        EACH_VALUE out[l][t] = u[l][t] + (tile.term_offset(step, t) + tile.lane_offset(step, l));
}

/* The whole block loads the next packets of every row. An odd number is followed by one of zeros.
 */
INLINE int load_stage(const Tile &tile, int step, long long first) {
    const long long stride = tile.lane_parts[step].stride / PACKET_ENTRIES;
    const int count = (int)min(stride - first, (long long)STAGE_PACKETS);
    const int packet = threadIdx.x % STAGE_PACKETS, rows_at_once = BLOCK_THREADS / STAGE_PACKETS;
    const Packet *lanes = (const Packet *)tile.lane_parts[step].values;
    const Packet *terms = (const Packet *)tile.term_parts[step].values;
    __syncthreads();
    if (packet < count + count % 2)
        UNROLLED_FOR (int turn = 0; turn < TILE_SIDES; turn += rows_at_once) {
            const int place = turn + threadIdx.x / STAGE_PACKETS;
            const Packet *from = turn < TILE_LANES ? lanes : terms;
            Packet loaded = {};
            if (packet < count)
                loaded = from[tile.shared->rows[place] * stride + first + packet];
            tile.shared->stage[place][packet] = loaded;
        }
    __syncthreads();
    return count;
}

#define EACH_STAGE                                                                                 \
    for (long long first = 0; first * PACKET_ENTRIES < tile.lane_parts[step].stride;               \
         first += STAGE_PACKETS)

template <Term TERM> INLINE void dense(const Tile &tile, int step, Values &out) {
    constexpr bool IN_RUNS = COMPENSATED && TERM != EXACT_PRODUCT;
    Values carries; /* or the sum of the runs so far */
    EACH_VALUE out[l][t] = carries[l][t] = 0;
    EACH_STAGE {
        const int count = load_stage(tile, step, first);
        for (int packet = 0; packet < count && !tile.idle; packet++) {
            Packet lanes[OWN_LANES];
            VALUES_FOR (int l = 0; l < OWN_LANES; l++)
                lanes[l] = tile.shared->stage[lane_place(l)][packet];
            VALUES_FOR (int t = 0; t < OWN_TERMS; t++) {
                const Packet term = tile.shared->stage[TILE_LANES + term_place(t)][packet];
                UNROLLED_FOR (int e = 0; e < PACKET_ENTRIES; e++)
                    VALUES_FOR (int l = 0; l < OWN_LANES; l++)
                        add_term<TERM>(term.entries[e], lanes[l].entries[e], out[l][t],
                                       carries[l][t]);
            }
        }
        if (IN_RUNS && (first + STAGE_PACKETS) * PACKET_ENTRIES % RUN_COLUMNS == 0)
            EACH_VALUE carries[l][t] += out[l][t], out[l][t] = 0;
    }
    EACH_VALUE out[l][t] =
        total_of<TERM>(IN_RUNS ? carries[l][t] + out[l][t] : out[l][t], carries[l][t]);
    add_offsets(tile, step, out, out);
}

#if TENSOR_CORES
/* c += A B, by a whole warp, for 16 by 16 and 16 by 8 matrices of bfloat16. The tests have a twin.
 */
#ifdef __CUDA_ARCH__
INLINE void mma_bf16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
#endif

INLINE unsigned swap_halves(unsigned pair) { return pair << 16 | pair >> 16; }

/* An entry is the sum of the two bfloat16 in its word, which the instruction takes for two columns.
 * Once as they are and once with one side's halves swapped gives all four of their products.
 * Tensor cores truncate, so each stage starts from 0, and ordinary additions join the stages. */
INLINE void dense_on_tensor_cores(const Tile &tile, int step, Values &out) {
    const int member = member_number();
    EACH_VALUE out[l][t] = 0;
    EACH_STAGE {
        const int count = load_stage(tile, step, first);
        const auto &stage = tile.shared->stage;
        float sums[OWN_LANES / 2][OWN_TERMS / 2][4] = {};
        for (int packet = 0; packet < count && !tile.idle; packet += 2)
            UNROLLED_FOR (int m = 0; m < OWN_LANES / 2; m++) {
                const Packet *upper = stage[lane_place(2 * m)] + packet;
                const Packet *lower = stage[lane_place(2 * m + 1)] + packet;
                const unsigned a[] = {upper[0].entries[member], lower[0].entries[member],
                                      upper[1].entries[member], lower[1].entries[member]};
                UNROLLED_FOR (int n = 0; n < OWN_TERMS / 2; n++) {
                    const Packet *term = stage[TILE_LANES + 8 * n + group_number()] + packet;
                    const unsigned b[] = {term[0].entries[member], term[1].entries[member]};
                    const unsigned swapped[] = {swap_halves(b[0]), swap_halves(b[1])};
                    mma_bf16(sums[m][n], a, swapped);
                    mma_bf16(sums[m][n], a, b);
                }
            }
        EACH_VALUE out[l][t] += sums[l / 2][t / 2][l % 2 * 2 + t % 2];
    }
    add_offsets(tile, step, out, out);
}
#endif

/* Walks two rows together. A difference sums the columns that only the second has apart, so that
 * neither sum is longer than a row. */
template <Term TERM>
__device__ __noinline__ Real sparse_pair(const Part *one, long long i, const Part *other,
                                         long long j) {
    const Stored *xs = (const Stored *)one->values, *zs = (const Stored *)other->values;
    const int *x_columns = one->columns, *z_columns = other->columns, past = 0x7fffffff;
    const long long x_end = one->starts[i + 1], z_end = other->starts[j + 1];
    Real sum = 0, rest = 0, carry = 0;
    for (long long x = one->starts[i], z = other->starts[j];
         TERM >= SQUARE ? x < x_end || z < z_end : x < x_end && z < z_end;) {
        const int x_column = x < x_end ? x_columns[x] : past;
        const int z_column = z < z_end ? z_columns[z] : past;
        if (x_column == z_column)
            add_term<TERM>(xs[x], zs[z], sum, carry);
        else if (TERM >= SQUARE && x_column < z_column)
            add_term<TERM>(xs[x], 0, sum, carry);
        else if (TERM >= SQUARE)
            add_term<TERM>(0, zs[z], rest, carry);
        x += x_column <= z_column, z += z_column <= x_column;
    }
    return total_of<TERM>(sum + rest, carry);
}

template <Term TERM> INLINE void sparse(const Tile &tile, int step, Values &out) {
    if (!tile.idle)
        EACH_VALUE out[l][t] = sparse_pair<TERM>(tile.term_parts + step, tile.term_row(t),
                                                 tile.lane_parts + step, tile.lane_row(l));
    add_offsets(tile, step, out, out);
}

/* A lane's row holds its value with each of the Gram matrix's rows. */
INLINE void precomputed(const Tile &tile, int step, Values &out) {
    const Part &part = tile.lane_parts[step];
    if (!tile.idle)
        EACH_VALUE out[l][t] =
            ((const Stored *)part.values)[tile.lane_row(l) * part.stride + tile.term_row(t)];
}

/* ---- Functions of earlier steps' values. `out` may be either of them. ---- */

enum Function { RBF, MATERN, POLYNOMIAL, TANH, EXP, SUM, TIMES, NORMALIZE, TANIMOTO };

/* A distance that overflowed, even to NaN, counts as infinite. */
INLINE Real times_distance(Real a, Real u) { return a ? fmax(a * u, -LARGEST) : 0; }

template <Function FUNCTION, long long DEGREE>
INLINE Real function_of(Real u, Real v, Real a, Real b) {
    if constexpr (FUNCTION == RBF) {
        return exp(2 * times_distance(a, u));
    } else if constexpr (FUNCTION == MATERN) {
        const Real r = sqrt(fmax(fmin(-2 * times_distance(a, u), Real(1e6)), Real(0)));
        return exp(-r) *
               fma(fma(Real(DEGREE >= 2 ? 1 / 3.0 : 0), r, Real(DEGREE >= 1)), r, Real(1));
    } else if constexpr (FUNCTION == POLYNOMIAL) {
        Real base = fma(u, a, b), value = DEGREE & 1 ? base : 1;
        UNROLLED_FOR (long long rest = DEGREE >> 1; rest; rest >>= 1) {
            base *= base;
            value = rest & 1 ? value * base : value;
        }
        return value;
    } else if constexpr (FUNCTION == TANH) {
        return tanh(fma(u, a, b));
    } else if constexpr (FUNCTION == EXP) {
        return exp(u);
    } else if constexpr (FUNCTION == SUM) {
        return fma(u, a, v * b);
    } else if constexpr (FUNCTION == TIMES) {
        return u * v;
    } else if constexpr (FUNCTION == NORMALIZE) {
        return u * (a * b);
    } else {
        return u / (a + b - u);
    }
}

/* The last two take the offsets of the term and the lane in place of parameters. */
template <Function FUNCTION, long long DEGREE>
INLINE void transform(const Tile &tile, int step, const Values &u, const Values &v, Values &out) {
    const Real a = (Real)tile.lane_parts[step].a, b = (Real)tile.lane_parts[step].b;
    constexpr bool JOINS = FUNCTION >= NORMALIZE;
    if (!tile.idle)
        EACH_VALUE out[l][t] =
            function_of<FUNCTION, DEGREE>(u[l][t], v[l][t], JOINS ? tile.term_offset(step, t) : a,
                                          JOINS ? tile.lane_offset(step, l) : b);
}

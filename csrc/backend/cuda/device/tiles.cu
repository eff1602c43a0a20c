/* The one kernel of a program: it computes tiles, or reads them from the cache, and either writes
 * them out or multiplies them by coefficients while they are in registers. source.c defines
 * PROGRAM, whose steps leave the kernel's values in the RESULT-th of ARRAYS arrays `v`. */

INLINE const Real *known_row(const TileTask &task, bool second, int term) {
    return (const Real *)(second ? task.known[1] : task.known[0])[min(term, task.terms.count - 1)];
}

/* The whole block asks. A tile with any term missing is computed, which gives the same bits. */
INLINE bool is_known(const TileTask &task, int first_term) {
    const int thread = threadIdx.x;
    return task.known[0] &&
           __syncthreads_and(known_row(task, thread / TILE_TERMS % 2,
                                       first_term + thread % TILE_TERMS) != nullptr);
}

INLINE void read_known(const TileTask &task, const Tile &tile, int first_term, Values &out) {
    const int firsts[] = {task.group_firsts[0], task.group_firsts[1]};
    VALUES_FOR (int t = 0; t < OWN_TERMS; t++) {
        const int term = first_term + term_place(t);
        const Real *low = known_row(task, false, term), *high = known_row(task, true, term);
        VALUES_FOR (int l = 0; l < OWN_LANES; l++) {
            const int row = (int)tile.lane_row(l);
            out[l][t] = *(row >= firsts[1] ? high + (row - firsts[1]) : low + (row - firsts[0]));
        }
    }
}

INLINE void write_values(const TileTask &task, int first_term, int first_lane,
                         const Values &values) {
    const int terms = task.terms.count, lanes = task.lanes.count;
    VALUES_FOR (int t = 0; t < OWN_TERMS; t++) {
        const long long term = first_term + term_place(t);
        if (term >= terms)
            continue;
        Real *row =
            task.values ? (Real *)task.values + term * lanes : (Real *)task.value_rows[term];
        VALUES_FOR (int l = 0; l < OWN_LANES; l++)
            if (lane_place(l) < lanes - first_lane)
                (row + first_lane)[lane_place(l)] = values[l][t];
    }
}

INLINE Real exchange(Real own, int distance) { return __shfl_xor_sync(WHOLE_WARP, own, distance); }

INLINE Total exchange(Total own, int distance) {
    return {__shfl_xor_sync(WHOLE_WARP, own.sum, distance),
            __shfl_xor_sync(WHOLE_WARP, own.carry, distance)};
}

/* The four members of a group share four lanes. Each ends with the whole sum of the lane that has
 * its own number, and every lane's four parts are paired in the same way. */
template <class Sum> INLINE Sum sum_of_group(const Sum (&sums)[OWN_LANES]) {
    const bool odd = member_number() & 1, upper = member_number() & 2;
    const Sum low = (odd ? sums[1] : sums[0]) + exchange(odd ? sums[0] : sums[1], 1);
    const Sum high = (odd ? sums[3] : sums[2]) + exchange(odd ? sums[2] : sums[3], 1);
    return (upper ? high : low) + exchange(upper ? low : high, 2);
}

INLINE Total multiply_tile(const TileTask &task, long long column, int first_term,
                           const Values &values) {
    const double *all = task.coefficients + column * task.terms.count + first_term;
    const int count = task.terms.count - first_term;
    Real coefficients[OWN_TERMS];
    VALUES_FOR (int t = 0; t < OWN_TERMS; t++)
        coefficients[t] = term_place(t) < count ? (Real)all[term_place(t)] : 0;
    if (sizeof(Real) == sizeof(double) && task.summation == BY_TERMS) {
        Total totals[OWN_LANES] = {};
        EACH_VALUE totals[l] = totals[l] + exact_product(coefficients[t], values[l][t]);
        return sum_of_group(totals);
    }
    Real sums[OWN_LANES] = {};
    EACH_VALUE sums[l] = fma(coefficients[t], values[l][t], sums[l]);
    return {sum_of_group(sums), 0};
}

/* One thread adds a lane's tiles to its segment's sum, in their order. */
INLINE void add_to_partials(const TileTask &task, int first_term, int first_lane,
                            const Values &values) {
    const long long lanes = task.lanes.count, lane = first_lane + lane_place(member_number());
    const bool has_carries = task.summation != PLAINLY,
               opens = first_term % task.segment_terms == 0;
    const long long segment = first_term / task.segment_terms;
    for (int column = 0; column < task.columns; column++) {
        Total total = multiply_tile(task, column, first_term, values);
        if (lane >= lanes)
            continue;
        double *partial =
            task.partials + (segment * (task.columns + has_carries) + column) * lanes + lane;
        if (has_carries) {
            total = opens ? total : Total{partial[0], partial[lanes]} + total;
            partial[0] = total.sum, partial[lanes] = total.carry;
        } else {
            partial[0] = opens ? total.sum : partial[0] + total.sum;
        }
    }
}

KERNEL run_tiles(const TileTask *const *tasks) {
    __shared__ Shared shared;
    const TileTask &task = *tasks[blockIdx.y];
    /* Blocks that run together have the same lanes, which then come from the L2 cache. */
    const int segments = (task.terms.count - 1) / task.segment_terms + 1, thread = threadIdx.x;
    if ((long long)(blockIdx.x / segments) * TILE_LANES >= task.lanes.count)
        return;
    const int first_lane = blockIdx.x / segments * TILE_LANES;
    const int segment_start = blockIdx.x % segments * task.segment_terms;
    const int last_term = min(segment_start + task.segment_terms, task.terms.count);
    const Tile tile = {&shared, task.lanes.parts, task.terms.parts,
                       first_lane + thread / WARP_THREADS * WARP_THREADS >= task.lanes.count};
    shared.rows[thread] = row_at(task.lanes, first_lane + thread);
    for (int first_term = segment_start; first_term < last_term; first_term += TILE_TERMS) {
        if (thread < TILE_TERMS)
            shared.rows[TILE_LANES + thread] = row_at(task.terms, first_term + thread);
        __syncthreads();
        Values v[ARRAYS] = {};
        if (!is_known(task, first_term)) {
            PROGRAM
        } else if (!tile.idle) {
            read_known(task, tile, first_term, v[RESULT]);
        }
        if (!tile.idle && task.columns)
            add_to_partials(task, first_term, first_lane, v[RESULT]);
        else if (!tile.idle)
            write_values(task, first_term, first_lane, v[RESULT]);
        __syncthreads();
    }
}

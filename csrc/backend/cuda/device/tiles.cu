/* The one kernel of a program: it computes tiles, or reads them from the cache, and either writes
 * them out or multiplies them by coefficients while they are in registers. source.c defines
 * PROGRAM, whose steps leave the kernel's values in the RESULT-th of ARRAYS arrays `v`. */

INLINE int segments_of(const TileTask &task) {
    return (task.terms.count - 1) / task.segment_terms + 1;
}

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

INLINE Total multiply_tile(const TileTask &task, long long column, const int *places,
                           const Values &values) {
    const double *all = task.coefficients + column * task.terms.count;
    Real coefficients[OWN_TERMS];
    VALUES_FOR (int t = 0; t < OWN_TERMS; t++)
        coefficients[t] = places[term_place(t)] < 0 ? 0 : (Real)all[places[term_place(t)]];
    if (sizeof(Real) == sizeof(double) && task.summation == BY_TERMS) {
        Total totals[OWN_LANES] = {};
        EACH_VALUE totals[l] = totals[l] + exact_product(coefficients[t], values[l][t]);
        return sum_of_group(totals);
    }
    Real sums[OWN_LANES] = {};
    EACH_VALUE sums[l] = fma(coefficients[t], values[l][t], sums[l]);
    return {sum_of_group(sums), 0};
}

/* A lane's sum over the block's segment. Its carry is in the next column. */
INLINE double *partial_of(const TileTask &task, int column, long long lane) {
    const long long segment = blockIdx.x % segments_of(task);
    const int arrays = task.columns + (task.summation != PLAINLY);
    return task.partials + (segment * arrays + column) * task.lanes.count + lane;
}

INLINE void clear_partials(const TileTask &task, int lane) {
    const int arrays = lane < task.lanes.count ? task.columns + (task.summation != PLAINLY) : 0;
    for (int column = 0; column < arrays; column++)
        *partial_of(task, column, lane) = 0;
}

/* One thread adds a lane's tiles to its segment's sum, in their order. */
INLINE void add_to_partials(const TileTask &task, const int *places, bool opens, int first_lane,
                            const Values &values) {
    const long long lanes = task.lanes.count, lane = first_lane + lane_place(member_number());
    for (int column = 0; column < task.columns; column++) {
        Total total = multiply_tile(task, column, places, values);
        if (lane >= lanes)
            continue;
        double *partial = partial_of(task, column, lane);
        if (task.summation != PLAINLY) {
            total = opens ? total : Total{partial[0], partial[lanes]} + total;
            partial[0] = total.sum, partial[lanes] = total.carry;
        } else {
            partial[0] = opens ? total.sum : partial[0] + total.sum;
        }
    }
}

KERNEL run_tiles(const TileTask *const *tasks) {
    __shared__ Shared shared;
    __shared__ NearTerms near;
    __shared__ int places[TILE_TERMS]; /* of the tile's terms in their list; -1 past the last */
    const TileTask &task = *tasks[blockIdx.y];
    /* Blocks that run together have the same lanes, which then come from the L2 cache. */
    const int segments = segments_of(task), thread = threadIdx.x;
    if ((long long)(blockIdx.x / segments) * TILE_LANES >= task.lanes.count)
        return;
    const int first_lane = blockIdx.x / segments * TILE_LANES;
    const int segment_start = blockIdx.x % segments * task.segment_terms;
    int count = min(task.segment_terms, task.terms.count - segment_start);
    const Tile tile = {&shared, task.lanes.parts, task.terms.parts,
                       first_lane + thread / WARP_THREADS * WARP_THREADS >= task.lanes.count};
    shared.rows[thread] = row_at(task.lanes, first_lane + thread);
    if (task.reach.limits) {
        count = list_near_terms(task, shared.rows, segment_start, count, near);
        if (thread == 0)
            task.reach.counts[blockIdx.x] = count;
        if (count == 0)
            clear_partials(task, first_lane + thread);
    }
    for (int done = 0; done < count; done += TILE_TERMS) {
        const int first_term = segment_start + done; /* where none is left out */
        if (thread < TILE_TERMS) {
            const int at = min(done + thread, count - 1);
            const int place = task.reach.limits ? near.places[at] : segment_start + at;
            shared.rows[TILE_LANES + thread] = row_at(task.terms, place);
            places[thread] = done + thread < count ? place : -1;
        }
        __syncthreads();
        Values v[ARRAYS] = {};
        if (!is_known(task, first_term)) {
            PROGRAM
        } else if (!tile.idle) {
            read_known(task, tile, first_term, v[RESULT]);
        }
        if (!tile.idle && task.columns)
            add_to_partials(task, places, done == 0, first_lane, v[RESULT]);
        else if (!tile.idle)
            write_values(task, first_term, first_lane, v[RESULT]);
        __syncthreads();
    }
}

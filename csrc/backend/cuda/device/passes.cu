/* The kernels that are the same for every program. Each is one pass over some arrays. */

INLINE int thread_number() { return blockIdx.x * BLOCK_THREADS + threadIdx.x; }

KERNEL dot_rows(const DotTask *const *tasks) {
    const DotTask task = *tasks[blockIdx.y];
    const int lane = thread_number() / WARP_THREADS, member = threadIdx.x % WARP_THREADS;
    if (lane >= task.lanes.count)
        return;
    const Part part = *task.lanes.parts;
    const long long row = row_at(task.lanes, lane);
    const long long first = part.starts ? part.starts[row] : row * part.stride;
    const long long last = part.starts ? part.starts[row + 1] : first + task.width;
    double sum = 0;
    for (long long at = first + member; at < last; at += WARP_THREADS)
        sum = fma(((const double *)part.values)[at],
                  task.w[part.starts ? part.columns[at] : at - first], sum);
    UNROLLED_FOR (int distance = WARP_THREADS / 2; distance; distance /= 2)
        sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    if (member == 0)
        task.out[lane] = sum;
}

KERNEL add_segments(const SumTask *const *tasks) {
    const SumTask task = *tasks[blockIdx.y];
    const long long at = thread_number(), count = task.count;
    if (at >= count)
        return;
    Total total = {task.start ? task.start[at] : 0, 0};
    if (task.has_carries) {
        total.carry = task.start ? task.start[count + at] : 0;
        for (int segment = 0; segment < task.segments; segment++) {
            const double *partial = task.partials + 2 * segment * count + at;
            total = total + Total{partial[0], partial[count]};
        }
        task.out[count + at] = total.carry;
    } else {
        for (int segment = 0; segment < task.segments; segment++)
            total.sum += task.partials[segment * count + at];
    }
    task.out[at] = total.sum;
}

INLINE double new_gradient(const HeldVariables &variables, long long at) {
    const long long place = variables.change_places ? variables.change_places[at] : at;
    return variables.gradient[at] + variables.changes[place];
}

KERNEL exchange_set(const SetTask *const *tasks) {
    const SetTask task = *tasks[blockIdx.y];
    const int k = thread_number();
    if (k >= task.count)
        return;
    task.variables.moves[task.places[k]] = task.moves[k];
    task.gradient[k] = new_gradient(task.variables, task.places[k]);
}

/* Ties, which at the start are all, give a spread of rows however the caller sorted them. */
INLINE bool wins_tie(int place, int other) {
    const unsigned scramble = 0x9e3779b1u;
    return place * scramble > other * scramble;
}

/* A side with no place is infinitely far from the extreme. */
INLINE void merge(Bucket &all, const Bucket &some) {
    if (some.up == all.up ? wins_tie(some.grower, all.grower) : some.up > all.up)
        all.up = some.up, all.grower = some.grower;
    if (some.low == all.low ? wins_tie(some.shrinker, all.shrinker) : some.low < all.low)
        all.low = some.low, all.shrinker = some.shrinker;
    all.free_sum += some.free_sum, all.free_count += some.free_count;
    all.violating += some.violating;
}

/* Several threads take turns over a bucket's variables, and the first of them merges the rest. */
KERNEL scan_gradient(const ScanTask *const *tasks) {
    __shared__ Bucket shares[BLOCK_THREADS];
    const ScanTask task = *tasks[blockIdx.y];
    const int number = blockIdx.x * BLOCK_BUCKETS + threadIdx.x % BLOCK_BUCKETS;
    const long long turn = threadIdx.x / BLOCK_BUCKETS, turns = BLOCK_THREADS / BLOCK_BUCKETS;
    const long long last = number < task.bucket_count ? task.last : 0;
    Bucket found = {-infinity(), infinity(), -1, -1, 0, 0, 0};
    for (long long at = task.first + turn * task.bucket_count + number; at < last;
         at += turns * task.bucket_count) {
        const int moves = task.variables.moves[at], place = (int)at;
        const double gradient = task.variables.gradient[at] = new_gradient(task.variables, at);
        const bool grows = moves & 1, shrinks = moves & 2, is_free = grows && shrinks;
        merge(found,
              {grows ? gradient : -infinity(), shrinks ? gradient : infinity(), grows ? place : -1,
               shrinks ? place : -1, is_free ? gradient : 0, is_free,
               (grows && gradient >= task.last_low) || (shrinks && gradient <= task.last_up)});
    }
    shares[threadIdx.x] = found;
    __syncthreads();
    if (turn || !last)
        return;
    for (int other = 1; other < turns; other++)
        merge(found, shares[threadIdx.x + other * BLOCK_BUCKETS]);
    task.buckets[number] = found;
}

INLINE bool is_worse(const Neighbour &one, const Neighbour &other) {
    return one.score == other.score ? one.row > other.row : one.score < other.score;
}

INLINE void replace_worst(Neighbour *heap, long long count, Neighbour entry) {
    long long at = 0;
    for (long long child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], entry))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

KERNEL rank_rows(const RankTask *const *tasks) {
    const RankTask task = *tasks[blockIdx.y];
    const long long query = thread_number();
    if (query >= task.queries)
        return;
    Neighbour *heap = task.heaps + query * task.wanted;
    for (int k = 0; task.first_row == 0 && k < task.wanted; k++)
        heap[k] = {-infinity(), 0, 0};
    double worst = heap->score;
    for (long long row = 0; row < task.rows; row++) {
        const double value = task.values[row * task.queries + query];
        double score = value + task.shifts[row];
        score = fabs(score) < infinity() ? score : infinity();
        if (score > worst) {
            replace_worst(heap, task.wanted, {score, value, task.first_row + row});
            worst = heap->score;
        }
    }
}

/* Finds the terms that are near a block's lanes, as backend/boxes.c does on the host. The lanes are
 * in the tree's order, and each half of them is a panel, which the block boxes for itself. */

enum { PANELS = 2, PANEL_ROWS = TILE_LANES / PANELS };
static_assert(PANELS * BOX_AXES == BLOCK_THREADS, "a thread takes each axis of each box");

struct __align__(PACKET_BYTES) Quad {
    float axes[QUAD_AXES];
};

struct NearTerms {
    Quad low[PANELS][BOX_AXES / QUAD_AXES], high[PANELS][BOX_AXES / QUAD_AXES];
    int counts[BLOCK_WARPS];
    int places[SEGMENT_TERMS]; /* increasing */
};

INLINE const Quad *point_of(const Reach &reach, long long row) {
    return (const Quad *)reach.points + row * reach.quads;
}

INLINE void box_panels(const Reach &reach, const int *lane_rows, NearTerms &near) {
    const int panel = threadIdx.x / BOX_AXES, axis = threadIdx.x % QUAD_AXES;
    const int quad = threadIdx.x % BOX_AXES / QUAD_AXES;
    if (quad >= reach.quads)
        return;
    float low = (float)infinity(), high = -low;
    for (int lane = panel * PANEL_ROWS; lane < (panel + 1) * PANEL_ROWS; lane++) {
        const float x = point_of(reach, lane_rows[lane])[quad].axes[axis];
        low = fmin(low, x), high = fmax(high, x);
    }
    near.low[panel][quad].axes[axis] = low - fma(reach.margin, fabs(low), reach.least_margin);
    near.high[panel][quad].axes[axis] = high + fma(reach.margin, fabs(high), reach.least_margin);
}

INLINE bool is_near(const TileTask &task, const NearTerms &near, int term) {
    const Quad *point = point_of(task.reach, row_at(task.terms, term));
    const bool sums_squares = task.reach.sums_squares;
    float distances[PANELS] = {};
    for (int quad = 0; quad < task.reach.quads; quad++) {
        const Quad x = point[quad];
        UNROLLED_FOR (int panel = 0; panel < PANELS; panel++) {
            const Quad low = near.low[panel][quad], high = near.high[panel][quad];
            UNROLLED_FOR (int k = 0; k < QUAD_AXES; k++) {
                const float gap =
                    fmax(fmax(low.axes[k] - x.axes[k], x.axes[k] - high.axes[k]), 0.0f);
                distances[panel] = fma(gap, sums_squares ? gap : 1.0f, distances[panel]);
            }
        }
    }
    return fmin(distances[0], distances[1]) < task.reach.limits[term];
}

/* The whole block lists those of `count` terms that are near either panel, and gets their number.
 */
INLINE int list_near_terms(const TileTask &task, const int *lane_rows, int first, int count,
                           NearTerms &near) {
    const int warp = threadIdx.x / WARP_THREADS, member = threadIdx.x % WARP_THREADS;
    int listed = 0;
    __syncthreads();
    box_panels(task.reach, lane_rows, near);
    for (int turn = 0; turn < count; turn += BLOCK_THREADS) {
        __syncthreads();
        const int at = turn + threadIdx.x;
        const bool stays = at < count && is_near(task, near, first + at);
        const unsigned votes = __ballot_sync(WHOLE_WARP, stays);
        if (member == 0)
            near.counts[warp] = __popc(votes);
        __syncthreads();
        UNROLLED_FOR (int other = 0; other < BLOCK_WARPS; other++) {
            if (stays && other == warp)
                near.places[listed + __popc(votes & ((1u << member) - 1))] = first + at;
            listed += near.counts[other];
        }
    }
    __syncthreads();
    return listed;
}

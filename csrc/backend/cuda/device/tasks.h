/* What the host asks of the device's kernels. Both C and CUDA C++ read this file.
 *
 * A launch takes a list of tasks, often of different problems, with one row of its grid for each.
 * The grid is as wide as the largest task, and the others' spare blocks return at once. */
#ifdef __cplusplus
#define ON_DEVICE(type) type *
#else
#pragma once
#include "backend/cuda/driver.h"
#define ON_DEVICE(type) Address
#endif

enum {
    WARP_THREADS = 32,
    BLOCK_THREADS = 128,
    BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS,
    /* A tile holds the values of so many terms against so many rows, which are its lanes. */
    TILE_TERMS = 32,
    TILE_LANES = BLOCK_THREADS,
    SEGMENT_TERMS = 256, /* of a product: one block sums them, so they fix its bits */
    PACKET_BYTES = 16,   /* the widest load; dense rows are padded with zeros to whole ones */
    STAGE_PACKETS = 8,   /* of each row, that a block holds in shared memory at once */
    RUN_COLUMNS = 128,   /* of a sum in the compensated precision; the others take one run */
    BLOCK_BUCKETS = 8,   /* of a scan: their neighbouring gradients fill two sectors of memory */
    QUAD_AXES = 4,
    BOX_AXES = 64, /* of a point: those in one packet, and the most */
};

/* One step's share of some rows: see PackedRows. */
typedef struct {
    ON_DEVICE(const void) values;
    ON_DEVICE(const void) offsets;
    ON_DEVICE(const long long) starts; /* these two are only for sparse rows */
    ON_DEVICE(const int) columns;      /* increasing */
    long long stride;                  /* of dense rows, in entries */
    double a, b;                       /* the step's parameters */
} Part;

typedef struct {
    ON_DEVICE(const Part) parts; /* one a step */
    ON_DEVICE(const int) rows;   /* or NULL, for those from `first` on */
    int first, count;
} TaskSide;

/* How a task adds up terms: as Summation. Any but the first has one column, and a second for its
 * carries. */
enum { PLAINLY, BY_TILES, BY_TERMS };

/* A product may leave out a term for the lanes whose box is its limit away: see kernel/space.h. */
typedef struct {
    ON_DEVICE(const float) points; /* of the Gram matrix's rows, padded with zeros to whole quads */
    int quads, sums_squares;
    float margin, least_margin;    /* of a box's edge: a share of its size, and some more */
    ON_DEVICE(const float) limits; /* one a term; or NULL, and none is left out */
    ON_DEVICE(int) counts;         /* of the terms that each block finds near */
} Reach;

/* Each block takes one tile's lanes through one segment of the terms. */
typedef struct {
    TaskSide terms, lanes;
    int segment_terms;
    /* Values in the cache: NULL, or for each term a row or NULL, against either of two groups of
     * rows. A lane is in the second group from that group's first row on. */
    ON_DEVICE(const void *const) known[2];
    int group_firsts[2];
    /* With no columns it writes the values: to `values`, [term][lane], or else to `value_rows`. */
    ON_DEVICE(void) values;
    ON_DEVICE(void *const) value_rows;
    int columns, summation;
    ON_DEVICE(const double) coefficients; /* [column][term] */
    ON_DEVICE(double) partials;           /* [segment][column][lane] */
    Reach reach;
} TileTask;

/* out[lane] = the product of w and the lane's row, in float64. A warp takes each lane. */
typedef struct {
    TaskSide lanes;
    int width;
    ON_DEVICE(const double) w;
    ON_DEVICE(double) out;
} DotTask;

/* out = start + each segment's partial sums in turn. A thread takes each of `count` sums. */
typedef struct {
    ON_DEVICE(const double) partials;
    ON_DEVICE(const double) start; /* NULL for zeros */
    ON_DEVICE(double) out;
    int count, segments;
    int has_carries; /* which follow the sums, in all three arrays */
} SumTask;

/* A solve's active variables, and the change in their gradient that is about to be added. */
typedef struct {
    ON_DEVICE(double) gradient;
    ON_DEVICE(unsigned char) moves;
    ON_DEVICE(const double) changes;
    ON_DEVICE(const int) change_places; /* of each variable's, or NULL where that is its own */
} HeldVariables;

/* Takes the working set's new moves, and gives its new gradient. A thread takes each place. */
typedef struct {
    HeldVariables variables;
    ON_DEVICE(const int) places;
    ON_DEVICE(const unsigned char) moves;
    ON_DEVICE(double) gradient;
    int count;
} SetTask;

/* What a scan finds in one bucket. Of n buckets, the k-th has variables k, k + n and so on. */
typedef struct {
    double up, low;       /* see Extremes */
    int grower, shrinker; /* their places, or -1 */
    double free_sum;
    int free_count, violating;
} Bucket;

/* Adds the changes to one part's gradient, and scans it. A block takes BLOCK_BUCKETS. */
typedef struct {
    HeldVariables variables;
    int first, last;
    double last_up, last_low;
    ON_DEVICE(Bucket) buckets;
    int bucket_count;
} ScanTask;

typedef struct {
    double score, value;
    long long row;
} Neighbour;

/* Offers a block's rows to each query's heap of the best so far, which has the worst on top. A
 * thread takes each query. A score that is not finite goes in as the highest. */
typedef struct {
    ON_DEVICE(const double) values; /* [row][query] */
    ON_DEVICE(const double) shifts; /* what each row adds to its values, to give scores */
    int first_row, rows, queries, wanted;
    ON_DEVICE(Neighbour) heaps; /* [query][wanted]; the first row starts them */
} RankTask;

/* Which rows are within reach of which, by bounding boxes. For any back end; it runs on the host.
 *
 * One list of rows is put in the tree's order, and cut into panels, and those into regions. The
 * rows of another are probes, each with the distance from which it is negligible. A probe is tried
 * against a region's box, and if it is near, against those of the region's panels. */
#pragma once

#include "backend/cpu/simd/simd.h"
#include "kernel/tree.h"

enum { REGION_ROWS = BOXES * PANEL_LANES, MOST_NEAR = 16 * TILE_ROWS };

typedef struct {
    const Space *space;
    int32_t count, regions;
    int32_t *rows, *places; /* in the tree's order; each one's place in the list */
    float *edges;           /* for each region: its panels' low and high edges, and then its own */
} Regions;

/* The caller frees them. NULL on failure. */
Regions *regions_create(Worker *worker, const Tree *tree, Rows own, RowList list);

static inline RowList panel_rows(const Regions *regions, int32_t panel) {
    return some_rows((RowList){regions->rows, regions->count}, (int64_t)panel * PANEL_LANES,
                     PANEL_LANES);
}

/* They are grouped in their order, which pays where neighbours in it are near each other. */
typedef struct {
    int32_t count;
    float *points, *limits;      /* transposed, BOXES at a time */
    float *edges, *group_limits; /* likewise, of groups */
} Probes;

/* Of some rows of any inputs, with a limit for each. The caller frees them. NULL on failure. */
Probes *probes_create(Worker *worker, const Space *space, Rows rows, const float *limits);

typedef struct {
    int32_t number;
    RowList probes; /* up to MOST_NEAR increasing numbers */
} NearPanel;

/* Gets some of a region's panels, in order. A panel may come again, with later probes. */
typedef void (*NearPanels)(Worker *worker, void *context, const NearPanel *panels, int count);

/* For the panels of one region, finds the probes that are nearer to their boxes than their limits.
 * Each probe meets its panels in order, and which they are depends on no other probe. Returns the
 * estimated cycles of finding them. */
double visit_near(Worker *worker, const Regions *regions, int32_t region, const Probes *probes,
                  NearPanels visit, void *context);

/* The share of the panels that a probe is near, on average over a sample of both. */
double share_near(Worker *worker, const Regions *regions, const Probes *probes);

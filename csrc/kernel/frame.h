/* The coordinates and the layout in which the tile engine sees one set of rows, and any rows that
 * are compared with them. */
#ifndef FSVM_FRAME_H
#define FSVM_FRAME_H

#include "kernel/dictionary.h"

typedef enum { LAYOUT_DENSE, LAYOUT_SPARSE, LAYOUT_PRECOMPUTED } Layout;

typedef struct {
    fsvm_kernel kernel;
    Layout layout;
    Entries centre;        /* empty unless the kernel depends on distances alone */
    double scale;          /* a power of two near sqrt(gamma), which keeps float32 in range */
    Dictionary dictionary; /* only for very wide sparse rows */
    int64_t width;         /* after the dictionary */
    double entries;        /* that the layout holds of a row, on average */
    double cycles;         /* for one kernel value in float32 */
} Frame;

/* A row as the frame sees it. */
typedef struct {
    double norm; /* squared */
    int64_t entries;
} Extent;

/* Also gives each row's extent. `frame` starts zeroed but for its kernel. */
bool frame_survey(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows, int32_t count,
                  Frame *frame, Extent *extents);
void frame_free(Frame *frame);

/* The kernel that gives the same values on rows that were multiplied by `scale`. */
static inline fsvm_kernel frame_kernel(const Frame *frame, double scale) {
    fsvm_kernel kernel = frame->kernel;
    kernel.gamma = kernel.gamma / scale / scale;
    return kernel;
}

#endif

#include "backend/cpu/reductions.h"

static void add_with_carries(const Tile *tile, const Product *product) {
    const Routines *routines = tile->routines;
    const double *coefficients = product->coefficients + tile->first_row;
    double *out = product->out + tile->first_lane, *carries = product->carries + tile->first_lane;
    if (product->summation == SUM_COMPENSATED) {
        for (int r = 0; r < tile->row_count; r++)
            routines->add_multiple(coefficients[r], tile->rows[r], NULL, tile->lane_count, out,
                                   carries);
        return;
    }
    double own[PANEL_LANES] = {0};
    routines->accumulate(tile->rows, coefficients, tile->row_count, tile->padded_lanes, own);
    routines->add_values(own, tile->lane_count, out, carries);
}

static void add_summed(const Tile *tile, const Product *product) {
    for (int c = 0; c < product->columns; c++) {
        double *out = product->out + c * product->out_stride + tile->first_lane;
        if (product->summation == SUM_PLAIN)
            tile->routines->add_row(tile->rows[c], tile->lane_count, out);
        else
            tile->routines->add_values(tile->rows[c], tile->lane_count, out,
                                       product->carries + tile->first_lane);
    }
}

void reduce_to_sums(const Tile *tile, const void *context) {
    const Product *product = context;
    if (tile->summed) {
        add_summed(tile, product);
        return;
    }
    if (product->summation != SUM_PLAIN) {
        add_with_carries(tile, product);
        return;
    }
    const bool whole = tile->lane_count == tile->padded_lanes;
    const int groups = product->columns / SUM_GROUP;
    if (groups)
        tile->routines->accumulate_groups(tile->rows, product->coefficients + tile->first_row,
                                          product->coefficient_stride, tile->row_count,
                                          tile->lane_count, product->out + tile->first_lane,
                                          product->out_stride, groups);
    for (int c = groups * SUM_GROUP; c < product->columns; c++) {
        const double *coefficients = product->coefficients + c * product->coefficient_stride;
        double *out = product->out + c * product->out_stride + tile->first_lane;
        double padded[PANEL_LANES];
        if (!whole)
            memset(padded, 0, sizeof padded);
        tile->routines->accumulate(tile->rows, coefficients + tile->first_row, tile->row_count,
                                   tile->padded_lanes, whole ? out : padded);
        for (int lane = 0; !whole && lane < tile->lane_count; lane++)
            out[lane] += padded[lane];
    }
}

void reduce_to_mirrored_sums(const Tile *tile, const void *context) {
    const MirroredSums *sums = context;
    reduce_to_sums(tile, &sums->product);
    if (tile->first_lane < sums->rows)
        return;
    double padded[PANEL_LANES] = {0};
    memcpy(padded, sums->product.coefficients + tile->first_lane,
           (size_t)tile->lane_count * sizeof *padded);
    tile->routines->project(tile->rows, padded, tile->row_count, tile->padded_lanes,
                            sums->mirrored +
                                (int64_t)(tile->first_lane / sums->panel_lanes) * sums->rows +
                                tile->first_row);
}

void reduce_to_rows(const Tile *tile, const void *context) {
    void *const *out = (void *const *)context + tile->first_row;
    const size_t size = tile->routines->real_size;
    for (int r = 0; r < tile->row_count; r++)
        memcpy((char *)out[r] + (size_t)tile->first_lane * size, tile->rows[r],
               (size_t)tile->lane_count * size);
}

void reduce_to_columns(const Tile *tile, const void *context) {
    tile->routines->transpose(tile->rows, tile->row_count, 0, tile->lane_count,
                              (void *const *)context + tile->first_lane, tile->first_row);
}

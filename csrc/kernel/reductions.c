#include "kernel/reductions.h"

#include <string.h>

#include "runtime/base.h"

static void add_with_carries(const Tile *tile, const Sums *sums) {
    const Routines *routines = tile->routines;
    const double *coefficients = sums->coefficients + tile->first_row;
    double *out = sums->out + tile->first_lane, *carries = sums->carries + tile->first_lane;
    if (sums->summation == SUM_COMPENSATED) {
        for (int r = 0; r < tile->row_count; r++)
            routines->add_multiple(coefficients[r], tile->rows[r], NULL, tile->lane_count, out,
                                   carries);
        return;
    }
    double own[PANEL_LANES] = {0};
    routines->accumulate(tile->rows, coefficients, tile->row_count, tile->padded_lanes, own);
    routines->add_values(own, tile->lane_count, out, carries);
}

void reduce_to_sums(const Tile *tile, const void *context) {
    const Sums *sums = context;
    if (sums->summation != SUM_PLAIN) {
        add_with_carries(tile, sums);
        return;
    }
    const bool whole = tile->lane_count == tile->padded_lanes;
    int c = 0;
    for (; whole && c + SUM_GROUP <= sums->count; c += SUM_GROUP)
        tile->routines->accumulate_group(
            tile->rows, sums->coefficients + c * sums->coefficient_stride + tile->first_row,
            sums->coefficient_stride, tile->row_count, tile->padded_lanes,
            sums->out + c * sums->out_stride + tile->first_lane, sums->out_stride);
    for (; c < sums->count; c++) {
        const double *coefficients = sums->coefficients + c * sums->coefficient_stride;
        double *out = sums->out + c * sums->out_stride + tile->first_lane;
        double padded[PANEL_LANES];
        if (!whole)
            memset(padded, 0, sizeof padded);
        tile->routines->accumulate(tile->rows, coefficients + tile->first_row, tile->row_count,
                                   tile->padded_lanes, whole ? out : padded);
        for (int lane = 0; !whole && lane < tile->lane_count; lane++)
            out[lane] += padded[lane];
    }
}

void reduce_to_band_sums(const Tile *tile, const void *context) {
    const BandSums *band = context;
    reduce_to_sums(tile, &band->sums);
    if (tile->first_lane < BAND_ROWS)
        return;
    double padded[PANEL_LANES] = {0};
    memcpy(padded, band->sums.coefficients + tile->first_lane,
           (size_t)tile->lane_count * sizeof *padded);
    tile->routines->project(tile->rows, padded, tile->row_count, tile->padded_lanes,
                            band->mirrored[tile->first_lane / band->panel_lanes] + tile->first_row);
}

void reduce_to_rows(const Tile *tile, const void *context) {
    void *const *out = (void *const *)context + tile->first_row;
    const size_t size = tile->routines->real_size;
    for (int r = 0; r < tile->row_count; r++)
        memcpy((char *)out[r] + (size_t)tile->first_lane * size, tile->rows[r],
               (size_t)tile->lane_count * size);
}

static void copy_columns(const Tile *tile, int from_lane, void *const *rows) {
    tile->routines->transpose(tile->rows, tile->row_count, from_lane, tile->lane_count,
                              rows + tile->first_lane, tile->first_row);
}

void reduce_to_columns(const Tile *tile, const void *context) { copy_columns(tile, 0, context); }

void reduce_to_band_copies(const Tile *tile, const void *context) {
    const BandCopies *band = context;
    Tile moved = tile_moved(tile, band->first, band->first);
    reduce_to_rows(&moved, band->out);
    copy_columns(&moved, (int)max_int(BAND_ROWS - tile->first_lane, 0), band->out);
}

/* Reading a Gram matrix: the tile engine, fed from the row cache where there is one. */

#include <string.h>

#include "kernel/gram.h"
#include "kernel/linear.h"
#include "runtime/base.h"

_Static_assert(LOAN_ROWS % TILE_ROWS == 0, "the cache must not move the ends of float32 sums");

static const double CYCLES_WORTH_MIRRORING = 2; /* about what a transposed copy of a value costs */

/* A job on part of a larger one: its reduction sees the larger job's positions. */
typedef struct {
    const TileJob *whole;
    int32_t first_row, first_lane;
} Portion;

static void reduce_part(const Tile *tile, const void *context) {
    const Portion *part = context;
    Tile moved = tile_moved(tile, part->first_row, part->first_lane);
    part->whole->reduce(&moved, part->whole->context);
}

static int32_t group_of(const fsvm_gram *gram, int32_t row) {
    int32_t low = 0, high = gram->groups;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        *(gram->group_starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

static bool run_counted(GramReader *reader, const TileJob *job) {
    for (int32_t i = 0; i < job->a.count; i++)
        reader->evaluations += job->known && job->known[i] ? 0 : job->b.count;
    return tiles_run(reader->worker, job);
}

static bool fill_new_rows(GramReader *reader, const Operand *operand, const Loan *loan,
                          int32_t first, int32_t count) {
    if (!loan->new_count)
        return true;
    int32_t *group = team_allocate(reader->worker, count, sizeof *group);
    for (int32_t i = 0; group && i < count; i++)
        group[i] = first + i;
    /* The few new rows are packed, and the group streams past them. That is what a miss would
     * compute only if the values are symmetric to the bit. */
    Side new_rows = {operand, loan->new_rows, loan->new_count}, members = {operand, group, count};
    bool turned = operand->symmetric;
    TileJob job = {.a = turned ? members : new_rows,
                   .b = turned ? new_rows : members,
                   .reduce = turned ? reduce_to_columns : reduce_to_rows,
                   .context = loan->new_values,
                   .any_order = true};
    bool filled = group && run_counted(reader, &job);
    memory_free(group);
    return filled;
}

/* The part of a job from one lane to the end of that lane's group. Returns its lanes. */
static int32_t run_group(GramReader *reader, const TileJob *whole, int32_t first_lane,
                         Reuse reuse) {
    const fsvm_gram *gram = reader->gram;
    const Operand *operand = whole->a.operand;
    const int32_t *lanes = whole->b.rows + first_lane, group = group_of(gram, lanes[0]);
    const int32_t first = gram->group_starts[group], size = gram->group_starts[group + 1] - first;
    int32_t count = 1;
    while (first_lane + count < whole->b.count && lanes[count] >= first &&
           lanes[count] - first < size)
        count++;
    /* A full cache may lose a row before its next use, so then it must be mostly wanted now. */
    Claim claim = count >= size / 2 ? CLAIM_ANY_ROOM : CLAIM_FREE_ROOM;
    claim = reuse == REUSE_AND_KEEP ? claim : CLAIM_NOTHING;

    for (int64_t row = 0; row < whole->a.count && !team_stopped(reader->worker); row += LOAN_ROWS) {
        Loan loan;
        TileJob job = {
            .a = {operand, whole->a.rows + row, (int32_t)min_int(LOAN_ROWS, whole->a.count - row)},
            .b = {operand, lanes, count},
            .known = loan.values,
            .known_from = first,
            .reduce = reduce_part,
            .context = &(Portion){whole, (int32_t)row, first_lane},
        };
        cache_borrow(gram->cache, job.a.rows, job.a.count, (int64_t)group * LEVELS + operand->level,
                     (size_t)size * level_real_size(operand->level), claim, &loan);
        bool filled = fill_new_rows(reader, operand, &loan, first, size);
        if (filled)
            run_counted(reader, &job);
        cache_return(gram->cache, &loan, filled);
    }
    return count;
}

bool gram_reduce(GramReader *reader, Level level, RowList a, RowList b, Reduction reduce,
                 const void *context, Reuse reuse) {
    if (!a.count || !b.count)
        return !team_stopped(reader->worker);
    const Operand *operand = gram_operand(reader->worker, reader->gram, level);
    if (!operand)
        return false;
    TileJob job = {.a = {operand, a.rows, a.count},
                   .b = {operand, b.rows, b.count},
                   .reduce = reduce,
                   .context = context};
    if (!reader->gram->cache || reuse == REUSE_NOTHING)
        return run_counted(reader, &job);
    for (int32_t lane = 0; lane < b.count;)
        lane += run_group(reader, &job, lane, reuse);
    return !team_stopped(reader->worker);
}

bool gram_multiply(GramReader *reader, Level level, RowList a, RowList b, const Sums *sums,
                   Reuse reuse) {
    if (!gram_is_linear(reader->gram) || !a.count || !b.count)
        return gram_reduce(reader, level, a, b, reduce_to_sums, sums, reuse);
    const Operand *operand = gram_operand(reader->worker, reader->gram, LEVEL_DOUBLE);
    return operand && linear_multiply(reader->worker, (Side){operand, a.rows, a.count},
                                      (Side){operand, b.rows, b.count}, sums, &reader->w_length);
}

static bool run_band(GramReader *reader, Level level, RowList rows, int64_t first, Reduction reduce,
                     const void *context, Reuse reuse) {
    RowList rest = {rows.rows + first, (int32_t)(rows.count - first)};
    RowList band = {rest.rows, (int32_t)min_int(BAND_ROWS, rest.count)};
    return gram_reduce(reader, level, band, rest, reduce, context, reuse);
}

bool gram_multiply_square(GramReader *reader, Level level, RowList rows, const Sums *sums) {
    const Operand *operand = gram_operand(reader->worker, reader->gram, level);
    if (!operand)
        return false;
    const int lanes = operand->panel_lanes;
    double (*mirrored)[BAND_ROWS] =
        team_allocate(reader->worker, divide_up(rows.count, lanes), sizeof *mirrored);
    for (int64_t first = 0; mirrored && first < rows.count; first += BAND_ROWS) {
        double *out = sums->out + first, *carries = sums->carries ? sums->carries + first : NULL;
        BandSums band = {
            {1, sums->coefficients + first, 0, out, 0, sums->summation, carries}, mirrored, lanes};
        if (!run_band(reader, level, rows, first, reduce_to_band_sums, &band, REUSE_NOTHING))
            break;
        for (int64_t lane = BAND_ROWS; lane < rows.count - first; lane += lanes) {
            if (carries)
                level_routines(reader->worker, level)
                    ->add_values(mirrored[lane / lanes], BAND_ROWS, out, carries);
            for (int i = 0; !carries && i < BAND_ROWS; i++)
                out[i] += mirrored[lane / lanes][i];
        }
    }
    memory_free(mirrored);
    return !team_stopped(reader->worker);
}

bool gram_block(GramReader *reader, Level level, RowList rows, void *const *out, Reuse reuse) {
    if (reader->gram->program.cycles < CYCLES_WORTH_MIRRORING)
        return gram_reduce(reader, level, rows, rows, reduce_to_rows, out, reuse);
    for (int32_t first = 0; first < rows.count; first += BAND_ROWS)
        if (!run_band(reader, level, rows, first, reduce_to_band_copies, &(BandCopies){out, first},
                      reuse))
            return false;
    return true;
}

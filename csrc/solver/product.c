/* The solver's reading of the Gram matrix. Where variables share a row, as regression's do, that
 * row's values are computed once. */
#include <string.h>

#include "kernel/excerpt.h"
#include "solver/solver.h"

static const double BLOCKS_SHARE = 0.25;

Terms list_terms(Solver *s, const double *from) {
    const double *sizes = s->reader.gram->rounding.sizes;
    Terms terms = {.rows = {s->term_rows, 0}};
    for (int32_t i = 0; i < variable_count(s); i++) {
        double coefficient = (from ? from[i] : 0) - s->beta[i];
        s->term_rows[terms.rows.count] = s->rows[i];
        s->coefficients[terms.rows.count] = coefficient;
        terms.rows.count += coefficient != 0;
        terms.load.total += fabs(coefficient);
        terms.load.mass += fabs(coefficient) * sizes[s->rows[i]];
    }
    terms.load.count = terms.rows.count;
    return terms;
}

/* Lists the distinct rows in the order met, and gives each entry's place among them. */
static RowList list_distinct(const Merger *merger, RowList list, int32_t *distinct) {
    int32_t count = 0;
    for (int32_t k = 0; k < list.count; k++) {
        int32_t *slot = &merger->slots[list.rows[k]];
        distinct[count] = list.rows[k];
        if (!*slot)
            *slot = ++count;
        merger->places[k] = *slot - 1;
    }
    for (int32_t k = 0; k < count; k++)
        merger->slots[distinct[k]] = 0;
    return (RowList){distinct, count};
}

/* A square is the support vectors against themselves. */
static bool read_product(GramReader *reader, Level level, RowList terms, RowList rows, bool square,
                         const Sums *sums, Reuse reuse) {
    return square ? gram_multiply_square(reader, level, terms, sums)
                  : gram_multiply(reader, level, terms, rows, sums, reuse);
}

static bool multiply_distinct(Solver *s, Level level, RowList terms, RowList rows, const Sums *sums,
                              Reuse reuse) {
    const fsvm_gram *gram = s->reader.gram;
    s->cycles += gram_product_cycles(gram, level, terms.count, rows.count);
    const bool afresh =
        reuse == REUSE_NOTHING && !gram_is_linear(gram) && terms.count && rows.count;
    /* The caller's own values need not be quite symmetric. */
    const bool square = afresh && sums->count == 1 && rows.count == terms.count &&
                        sums->summation != SUM_COMPENSATED &&
                        !program_is(&gram->program, FSVM_PRECOMPUTED) &&
                        !memcmp(rows.rows, terms.rows, (size_t)rows.count * sizeof *rows.rows);
    if (!afresh || !excerpt_pays(gram, level, (int64_t)terms.count + (square ? 0 : rows.count)))
        return read_product(&s->reader, level, terms, rows, square, sums, reuse);
    Excerpt excerpt;
    const bool done =
        excerpt_open(&excerpt, &s->reader, terms, square ? (RowList){0} : rows) &&
        read_product(&excerpt.reader, level, excerpt.a, excerpt.b, square, sums, reuse);
    excerpt_close(&excerpt, &s->reader);
    return done;
}

bool multiply(Solver *s, Level level, RowList terms, RowList rows, const Sums *sums, Reuse reuse) {
    const Merger *merger = &s->merger;
    if (!merger->needed)
        return multiply_distinct(s, level, terms, rows, sums, reuse);
    const int64_t n = variable_count(s);
    const RowList merged_terms = list_distinct(merger, terms, merger->term_rows);
    for (int c = 0; c < sums->count; c++) {
        double *merged =
            memset(merger->coefficients + c * n, 0, (size_t)merged_terms.count * sizeof *merged);
        for (int32_t k = 0; k < terms.count; k++)
            merged[merger->places[k]] += sums->coefficients[c * sums->coefficient_stride + k];
    }
    const RowList merged_rows = list_distinct(merger, rows, merger->sum_rows);
    double *carries = sums->carries ? merger->sums + n : NULL; /* in place of a second column */
    for (int c = 0; c < sums->count + (carries != NULL); c++)
        memset(merger->sums + c * n, 0, (size_t)merged_rows.count * sizeof(double));
    const Sums merged = {sums->count, merger->coefficients, n,      merger->sums,
                         n,           sums->summation,      carries};
    if (!multiply_distinct(s, level, merged_terms, merged_rows, &merged, reuse))
        return false;
    for (int32_t k = 0; carries && k < rows.count; k++)
        sums->carries[k] += carries[merger->places[k]];
    for (int c = 0; c < sums->count; c++)
        for (int32_t k = 0; k < rows.count; k++)
            sums->out[c * sums->out_stride + k] += merger->sums[c * n + merger->places[k]];
    return true;
}

bool read_block(Solver *s, RowList rows, void *const *out) {
    const Merger *merger = &s->merger;
    const RowList distinct = merger->needed ? list_distinct(merger, rows, merger->sum_rows) : rows;
    s->cycles += gram_value_cycles(s->reader.gram, s->level) * rows.count * rows.count;
    /* Rows that never change stay out of the cache, as do all of a linear kernel's. Once their
     * blocks have cost a fair share of the whole matrix, it is cheaper to keep them. */
    const double n = (double)min_int(variable_count(s), s->reader.gram->count);
    const double cost = (double)s->block_evaluations + distinct.count * (distinct.count / 2.0);
    const int64_t before = s->reader.evaluations;
    if (!gram_block(&s->reader, s->level, distinct, out,
                    cost > BLOCKS_SHARE * n * n ? REUSE_AND_KEEP : REUSE_CACHED))
        return false;
    s->block_evaluations += s->reader.evaluations - before;
    if (distinct.count == rows.count)
        return true;
    /* A row's place is never after it, so the block can be spread out from its end. */
    const Routines *routines = level_routines(s->reader.worker, s->level);
    const int lanes = (int)round_up(rows.count, routines->strip);
    double spread[BLOCK_MOST];
    memset(merger->places + rows.count, 0, (size_t)(lanes - rows.count) * sizeof(int32_t));
    for (int32_t k = rows.count - 1; k >= 0; k--) {
        routines->gather(out[merger->places[k]], merger->places, lanes, spread);
        memcpy(out[k], spread, (size_t)rows.count * routines->real_size);
    }
    return true;
}

void mark_support(Solver *s) {
    int32_t *slots = s->merger.slots;
    for (int32_t i = 0; i < variable_count(s); i++)
        if ((s->audit.support[i] = s->beta[i] != 0) && s->merger.needed)
            slots[s->rows[i]] = 1;
    for (int32_t i = 0; s->merger.needed && i < variable_count(s); i++)
        s->audit.support[i] = slots[s->rows[i]];
    for (int32_t i = 0; s->merger.needed && i < variable_count(s); i++)
        slots[s->rows[i]] = 0;
}

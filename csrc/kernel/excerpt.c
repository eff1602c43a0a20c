#include "kernel/excerpt.h"

/* Each product packs its excerpt anew, so it must be a small part of the rows. Fewer rows than
 * these are soon packed whole, and so are those that many class pairs will read. */
enum { FEWEST_EXCERPTS = 32, FEWEST_ROWS = 20000, MOST_GROUPS = 2 };

bool excerpt_pays(const fsvm_gram *gram, Level level, int64_t count) {
    return level > gram->rounding.lowest && gram->count >= FEWEST_ROWS &&
           gram->groups <= MOST_GROUPS && count * FEWEST_EXCERPTS <= gram->count;
}

bool excerpt_open(Excerpt *excerpt, const GramReader *whole, RowList a, RowList b) {
    const fsvm_gram *gram = whole->gram;
    const int32_t count = a.count + b.count;
    int32_t *rows = team_allocate(whole->worker, count, sizeof *rows);
    int32_t *numbers = matrix_numbers(whole->worker, count);
    *excerpt = (Excerpt){
        .gram = {.inputs = gram->inputs, .rows = rows, .count = count, .program = gram->program},
        .reader = {.worker = whole->worker, .gram = &excerpt->gram},
        .numbers = numbers,
    };
    if (!rows || !numbers)
        return false;
    for (int32_t i = 0; i < count; i++)
        rows[i] = gram->rows[i < a.count ? a.rows[i] : b.rows[i - a.count]];
    excerpt->a = (RowList){numbers, a.count};
    excerpt->b = (RowList){numbers + a.count, b.count};
    return true;
}

void excerpt_close(Excerpt *excerpt, GramReader *whole) {
    whole->evaluations += excerpt->reader.evaluations;
    for (int level = 0; level < LEVELS; level++)
        operand_destroy(excerpt->gram.operands[level]);
    memory_free(excerpt->gram.rows);
    memory_free(excerpt->numbers);
}

#include "backend/cpu/excerpts.h"

/* Of the allowance for packed rows. Smaller excerpts would spend too much of a product on packing.
 */
static const double LEAST_EXCERPT_SHARE = 0.125;
enum { AMPLE_ROWS = 3072 }; /* with so many, packing is a few hundredths of a product */
/* The pairs of smaller classes would pack each row again and again, for few values each time. */
enum { FEWEST_GROUP_ROWS = 1000 };
/* Even where all rows fit, it is faster to pack a small part of many, which few problems read. */
enum { FEWEST_EXCERPTS = 32, FEWEST_ROWS = 20000, MOST_GROUPS = 2 };

int32_t excerpt_limit(const Reader *reader, const Precision *precision, int64_t count) {
    const fsvm_gram *gram = reader->gram;
    const GramTraits *traits = reader->traits;
    if (precision <= traits->errors.lowest || traits->count / traits->groups < FEWEST_GROUP_ROWS ||
        held_operand(gram, precision))
        return 0;
    const double room =
        max_real(-packed_excess(gram), LEAST_EXCERPT_SHARE * packing_allowance(gram));
    const double rows = room / packed_row_bytes(&gram->program, precision);
    if (rows < traits->count) /* class pairs run side by side, and share the room */
        return 1 + (int32_t)max_real(rows / (double)max_int(traits->groups - 1, 1),
                                     min_real(rows, AMPLE_ROWS));
    return traits->count >= FEWEST_ROWS && traits->groups <= MOST_GROUPS &&
                   count * FEWEST_EXCERPTS <= traits->count
               ? traits->count
               : 0;
}

/* Both sides share one operand, as its rows decide whether its integers are narrowed to bytes. */
bool sides_open(Reader *reader, const Precision *precision, bool as_excerpt, RowList a, RowList b,
                JobSides *sides) {
    if (!as_excerpt) {
        const Operand *own = own_operand(reader, precision);
        *sides = (JobSides){side_of(own, NULL, a), side_of(own, NULL, b), NULL};
        return own;
    }
    const fsvm_gram *gram = reader->gram;
    const int32_t count = a.count + b.count;
    int32_t *numbers = team_allocate(reader->worker, 2 * (int64_t)count, sizeof *numbers);
    if (!numbers)
        return false;
    int32_t *rows = numbers + count;
    for (int32_t i = 0; i < count; i++) {
        numbers[i] = i;
        rows[i] = gram->rows.rows[i < a.count ? a.rows[i] : b.rows[i - a.count]];
    }
    const Operand *excerpt =
        memory_attach(numbers, operand_create(reader->worker, &gram->program, precision,
                                              (Rows){gram->rows.inputs, rows, count}, NULL));
    *sides =
        (JobSides){{excerpt, numbers, a.count}, {excerpt, numbers + a.count, b.count}, numbers};
    if (!excerpt)
        memory_free(numbers);
    return excerpt;
}

#include "solver/family.h"

#include "solver/small.h"

bool have_same_rows(const fsvm_problem *one, const fsvm_problem *other) {
    return one->size == other->size &&
           !memcmp(one->rows, other->rows, (size_t)one->size * sizeof *one->rows);
}

/* Under an indefinite kernel, other steps than a separate fit's could end at another optimum. */
static bool can_share(const Reader *kernel, Family family) {
    return family.count >= FEWEST_MEMBERS && small_precision(kernel) && !kernel->traits->linear &&
           !kernel->traits->indefinite;
}

bool family_shares_block(const Reader *kernel, Family family) {
    bool shares = can_share(kernel, family);
    for (int64_t k = 0; shares && k < family.count; k++)
        shares = member_of(family, k)->size <= MOST_BLOCK_VARIABLES;
    return shares;
}

bool family_shares_proofs(const Reader *kernel, Family family) {
    return can_share(kernel, family) && !family_shares_block(kernel, family);
}

bool awaits_proof(Family family, int64_t number) {
    return isnan(record_of(family, number)->proven_gap) &&
           member_of(family, number)->rules.stop != FSVM_STOP_ESTIMATED_GAP;
}

/* The rows of the members' product, and each Gram row's place among them. */
typedef struct {
    int32_t *rows, *places, count;
} Union;

/* From places that are 0 for the rows to leave out. */
static RowList list_marked(Union *all, int32_t height) {
    for (int32_t row = 0; row < height; row++) {
        const bool is_marked = all->places[row];
        all->rows[all->count] = row, all->places[row] = all->count;
        all->count += is_marked;
    }
    return (RowList){all->rows, all->count};
}

/* Marks the members' support vectors and variables. Returns the number of all their variables. */
static int64_t mark_rows(Family family, Union terms, Union lanes, int *columns) {
    int64_t variables = 0;
    for (int64_t k = 0; k < family.count; k++) {
        const fsvm_problem *member = member_of(family, k);
        if (!awaits_proof(family, k))
            continue;
        for (int32_t i = 0; i < member->size; i++) {
            terms.places[member->rows[i]] |= member->alpha[i] != 0;
            lanes.places[member->rows[i]] = true;
        }
        variables += member->size, ++*columns;
    }
    return variables;
}

static void write_columns(Family family, Union terms, double *column) {
    for (int64_t k = 0; k < family.count; k++) {
        const fsvm_problem *member = member_of(family, k);
        if (!awaits_proof(family, k))
            continue;
        for (int32_t i = 0; i < member->size; i++)
            if (member->alpha[i])
                column[terms.places[member->rows[i]]] +=
                    member->y[i] > 0 ? member->alpha[i] : -member->alpha[i];
        column += terms.count;
    }
}

static void read_columns(Family family, Union lanes, const double *column, double *products) {
    for (int64_t k = 0; k < family.count; k++) {
        const fsvm_problem *member = member_of(family, k);
        if (!awaits_proof(family, k))
            continue;
        for (int32_t i = 0; i < member->size; i++)
            *products++ = column[lanes.places[member->rows[i]]];
        column += lanes.count;
    }
}

/* A coefficient of 0 adds no rounding, so each column is as accurate as it would be alone. */
double *family_products(Reader *kernel, Family family) {
    const int32_t height = kernel->traits->count;
    int32_t *lists = team_allocate(kernel->worker, height, 4 * sizeof *lists);
    if (!lists)
        return NULL;
    memset(lists, 0, (size_t)height * 4 * sizeof *lists);
    Union terms = {lists, lists + height, 0};
    Union lanes = {terms.places + height, terms.places + 2 * (int64_t)height, 0};
    Product product = {small_precision(kernel), .columns = 0};
    const int64_t variables = mark_rows(family, terms, lanes, &product.columns);
    product.terms = list_marked(&terms, height), product.rows = list_marked(&lanes, height);
    product.coefficient_stride = terms.count, product.out_stride = lanes.count;
    product.reuse = kernel->uses >= KEEPING_FAMILIES * family.count ? REUSE_AND_KEEP : REUSE_CACHED;

    const int64_t numbers = product.columns * ((int64_t)terms.count + lanes.count);
    double *products =
        product.columns ? team_allocate(kernel->worker, variables + numbers, sizeof(double)) : NULL;
    if (products) {
        double *columns = memset(products + variables, 0, (size_t)numbers * sizeof *columns);
        write_columns(family, terms, columns);
        product.coefficients = columns;
        product.out = columns + product.columns * product.coefficient_stride;
        if (kernel->backend->multiply(kernel, &product))
            read_columns(family, lanes, product.out, products);
        else
            memory_free(products), products = NULL;
    }
    memory_free(lists);
    return products;
}

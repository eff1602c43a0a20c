#include "conformance/trial.h"

#include "kernel/operations.h"

/* What the plain loops may be off by themselves, as a share of their terms' sizes. */
static const double PLAIN_ERROR = 8 * LDBL_EPSILON;

void demand(Trial *trial, bool holds, const char *rule) {
    if (!holds && !trial->broken)
        trial->broken = rule;
}

void record(Trial *trial, const void *result, size_t bytes) {
    uint64_t digest = trial->digest;
    for (uint32_t word, at = 0; at < bytes; at += sizeof word) {
        memcpy(&word, (const char *)result + at, sizeof word);
        digest = (digest ^ word) * 0x100000001b3u;
    }
    trial->digest = digest;
}

int draw(Trial *trial, int choices) { return (int)(nrand48(trial->seed) % choices); }

double draw_real(Trial *trial) { return floor(erand48(trial->seed) * 0x1p41) * 0x1p-40 - 1; }

static int32_t pool_of(const Trial *trial, const Reader *reader) {
    return reader->variables.count ? reader->variables.count : trial->example->count;
}

RowList draw_rows(Trial *trial, const Reader *reader, int32_t wanted) {
    const int32_t rows = trial->example->count, pool = pool_of(trial, reader);
    const int32_t count = (int32_t)min_int(wanted, pool);
    /* One in three is shuffled. The others are in the variables' order. */
    const bool shuffled = !draw(trial, 3);
    int32_t *list = allocate((size_t)count * sizeof *list);
    for (int32_t k = 0; k < count; k++) {
        const int32_t first = k * pool / count, other = shuffled ? draw(trial, k + 1) : k;
        list[k] = list[other];
        list[other] = (first + draw(trial, (k + 1) * pool / count - first)) % rows;
    }
    return (RowList){list, count};
}

RowList draw_list(Trial *trial, const Reader *reader, int32_t longest) {
    static const int32_t LENGTHS[] = {0, 1, 2, 7, 15, 16, 17, 33, 47, 48, 49, 63, 64, 65, 193, 257};
    for (;;) {
        const int32_t count = LENGTHS[draw(trial, LENGTH(LENGTHS))];
        if (count <= min_int(longest, pool_of(trial, reader)))
            return draw_rows(trial, reader, count);
    }
}

double value_bound(const Trial *trial, int32_t i, int32_t j) {
    const Example *example = trial->example;
    const Accuracy *accuracy = accuracy_of(trial->errors, trial->precision);
    if (is_reduced(trial->precision)) {
        const double computed = trial->values[source_of(example, i)][source_of(example, j)];
        return accuracy->row_errors[i] * accuracy->row_errors[j] *
                   (accuracy->relative ? computed : 1) +
               trial->precision->accumulation->floor;
    }
    const double size = is_distance(&example->sample.steps[example->sample.kernel.count - 1])
                            ? -(double)truth_of(example, i, j)
                            : trial->errors->sizes[i] * trial->errors->sizes[j];
    return (accuracy->value.relative + PLAIN_ERROR) * size + accuracy->value.absolute +
           (trial->precision->distances == FROM_PRODUCTS ? example->asymmetry : 0);
}

static Norms norms_of(const Trial *trial, RowList terms, const double *coefficients) {
    Norms norms = {.count = terms.count};
    for (int32_t i = 0; i < terms.count; i++) {
        norms.total += fabs(coefficients[i]);
        norms.weighted += fabs(coefficients[i]) * trial->errors->sizes[terms.rows[i]];
    }
    return norms;
}

static ValueError float64_error(const Trial *trial, const Product *product, Norms norms,
                                bool through_w) {
    const ErrorModel *errors = trial->errors;
    ValueError error = through_w && product->summation != SUM_PLAIN
                           ? product_error_through_w(errors, *product->w_length, norms)
                           : product_error(errors, through_w ? errors->float64 : trial->precision,
                                           product->summation, norms);
    error.relative += PLAIN_ERROR * norms.weighted;
    if (trial->precision->distances == FROM_PRODUCTS)
        error.absolute += trial->example->asymmetry * norms.total;
    return error;
}

bool is_within_bound(const Trial *trial, const Product *product, const double *before,
                     bool through_w) {
    const RowList terms = product->terms;
    const bool reduced = is_reduced(trial->precision) && !through_w;
    /* What `out` held takes part in each addition of a plain sum. */
    const double start_error = roundings(product->carries ? 1 : 1 + terms.count);
    for (int c = 0; trial->audited && c < product->columns; c++) {
        const double *coefficients = product->coefficients + c * product->coefficient_stride;
        const ValueError error =
            reduced
                ? (ValueError){0, trial->precision->accumulation->floor * terms.count}
                : float64_error(trial, product, norms_of(trial, terms, coefficients), through_w);
        for (int32_t j = 0; j < product->rows.count; j++) {
            const int32_t row = own_row(trial, product->queries, product->rows.rows[j]);
            const int64_t at = c * product->out_stride + j;
            double bound = error.relative * trial->errors->sizes[row] + error.absolute;
            long double sum = 0;
            for (int32_t i = 0; i < terms.count; i++) {
                sum += coefficients[i] * truth_of(trial->example, terms.rows[i], row);
                if (reduced)
                    bound += fabs(coefficients[i]) * value_bound(trial, terms.rows[i], row);
            }
            const long double found =
                (long double)product->out[at] + (product->carries ? product->carries[j] : 0);
            bound += start_error * fabs(before[at]) + DOUBLE_UNIT * fabs((double)found);
            if (!(fabsl(found - (before[at] + sum)) <= bound))
                return false;
        }
    }
    return true;
}

#include "kernel/matrix.h"

#include "runtime/costs.h"

static void append(Entries *entries, int64_t column, double value) {
    entries->columns[entries->count] = column;
    entries->values[entries->count] = value;
    entries->count += value != 0;
}

enum { READ_AT_ONCE = 8 };

/* Reads several values before it writes, as a processor may hold a load until it knows where every
 * earlier store goes. */
static Entries list_entries(const double *row, int64_t width, Entries out) {
    int64_t column = 0;
    for (; column + READ_AT_ONCE <= width; column += READ_AT_ONCE) {
        uint64_t some[READ_AT_ONCE];
        UNROLLED_FOR (int k = 0; k < READ_AT_ONCE; k++)
            memcpy(&some[k], &row[column + k], sizeof *some);
        UNROLLED_FOR (int k = 0; k < READ_AT_ONCE; k++) {
            out.columns[out.count] = column + k;
            memcpy(&out.values[out.count], &some[k], sizeof *some);
            out.count += some[k] << 1 != 0; /* without its sign */
        }
    }
    for (; column < width; column++)
        append(&out, column, row[column]);
    return out;
}

/* The row may be in `work` already. */
static Entries read_dense(const double *row, int64_t width, const Entries *centre, Entries out,
                          double *work) {
    if (centre->count == width) {
        for (int64_t column = 0; column < width; column++)
            work[column] = row[column] - centre->values[column];
    } else if (centre->count) {
        if (work != row)
            memcpy(work, row, (size_t)width * sizeof(double));
        for (int64_t c = 0; c < centre->count; c++)
            work[centre->columns[c]] = row[centre->columns[c]] - centre->values[c];
    }
    return list_entries(centre->count ? work : row, width, out);
}

static Entries read_sparse(const fsvm_matrix *matrix, int64_t first, int64_t last,
                           const Entries *centre, Entries out) {
    int64_t c = 0;
    for (int64_t e = first; e < last; e++) {
        int64_t column = matrix_column(matrix, e);
        for (; c < centre->count && centre->columns[c] < column; c++)
            append(&out, centre->columns[c], -centre->values[c]);
        bool centred = c < centre->count && centre->columns[c] == column;
        append(&out, column, matrix_entry(matrix, e) - (centred ? centre->values[c++] : 0));
    }
    for (; c < centre->count; c++)
        append(&out, centre->columns[c], -centre->values[c]);
    return out;
}

Entries matrix_read(Worker *worker, const fsvm_matrix *matrix, int64_t row, const Entries *centre) {
    const Entries none = {0};
    centre = centre ? centre : &none;
    bool sparse = matrix->starts;
    int64_t first = sparse ? matrix_start(matrix, row) : row * matrix->width;
    int64_t last = sparse ? matrix_start(matrix, row + 1) : first + matrix->width;
    int64_t room = last - first + centre->count;
    int64_t *memory = team_scratch(worker, SCRATCH_ROW, (size_t)room * 3 * sizeof(double));
    if (!memory)
        return none;
    Entries out = {.columns = memory, .values = (double *)(memory + room)};
    if (sparse)
        return read_sparse(matrix, first, last, centre, out);
    double *work = out.values + room;
    const double *values = matrix->float32_values
                               ? widen_values(matrix->float32_values + first, matrix->width, work)
                               : matrix->values + first;
    return read_dense(values, matrix->width, centre, out, work);
}

bool matrix_rows_are_equal(const fsvm_matrix *matrix, int64_t a, int64_t b) {
    const bool sparse = matrix->starts;
    int64_t i = sparse ? matrix_start(matrix, a) : a * matrix->width;
    int64_t j = sparse ? matrix_start(matrix, b) : b * matrix->width;
    const int64_t a_end = sparse ? matrix_start(matrix, a + 1) : i + matrix->width;
    const int64_t b_end = sparse ? matrix_start(matrix, b + 1) : j + matrix->width;
    for (;; i++, j++) {
        while (sparse && i < a_end && !matrix_entry(matrix, i))
            i++;
        while (sparse && j < b_end && !matrix_entry(matrix, j))
            j++;
        if (i == a_end || j == b_end)
            return i == a_end && j == b_end;
        if (matrix_entry(matrix, i) != matrix_entry(matrix, j) ||
            (sparse && matrix_column(matrix, i) != matrix_column(matrix, j)))
            return false;
    }
}

typedef struct {
    int64_t count, per_piece;
    Piece visit;
    void *context;
} Visit;

static void visit_rows(Worker *worker, void *context, int64_t piece) {
    const Visit *job = context;
    int64_t last = min_int(job->count, (piece + 1) * job->per_piece);
    for (int64_t index = piece * job->per_piece; index < last; index++)
        job->visit(worker, job->context, index);
}

bool matrix_visit(Worker *worker, const fsvm_matrix *matrix, int64_t count, Piece visit,
                  void *context) {
    int64_t length = matrix->width;
    if (matrix->starts)
        length = matrix_start(matrix, matrix->height) / max_int(matrix->height, 1);
    int64_t cycles = READ_ROW_CYCLES + READ_ENTRY_CYCLES * length;
    Visit job = {count, divide_up(READ_PIECE_CYCLES, cycles), visit, context};
    return team_run(worker, divide_up(count, job.per_piece), (double)count * (double)cycles,
                    visit_rows, &job);
}

#include "kernel/axes.h"

#include "kernel/error_model.h"
#include "runtime/ranking.h"

enum { ROWS_PER_OUTLIER = 50, MOST_SWEEPS = 12 };
static const double NEARLY_DIAGONAL = 1e-12; /* of the trace */
/* The most that t exp(-t^2 / 2) and t^2 exp(-t^2 / 2) / 2 can be, with room for second orders. */
static const double SLOPE = 0.62, STRETCH_SLOPE = 0.38;

typedef double Square[WIDEST_SERIES][WIDEST_SERIES];

bool gaussian_of(const Program *program, const fsvm_matrix *inputs, Gaussian *gaussian) {
    const Step *steps = program->steps;
    const fsvm_step *last = &steps[program->count - 1].given;
    const bool is_multiple = program->count == 3 && last->operation == FSVM_POLYNOMIAL &&
                             last->first == 1 && last->degree == 1 && !last->b;
    if ((program->count != 2 && !is_multiple) || steps[0].given.operation != FSVM_DISTANCE ||
        steps[1].given.operation != FSVM_RBF)
        return false;
    *gaussian = (Gaussian){&inputs[steps[0].given.input], steps, steps[1].given.a,
                           is_multiple ? last->a : 1};
    return gaussian->matrix->width <= WIDEST_SERIES && isnormal(2 * gaussian->gamma) &&
           gaussian->gamma > 0 && isnormal(gaussian->factor);
}

void axes_read(Worker *worker, const Axes *axes, const fsvm_matrix *matrix, int64_t row,
               double *out, int64_t stride) {
    const Entries entries = matrix_read(worker, matrix, row, NULL);
    for (int k = 0; k < axes->count; k++)
        out[k * stride] = -axes->centre[k];
    for (int64_t e = 0; e < entries.count; e++)
        out[entries.columns[e] * stride] = entries.values[e] - axes->centre[entries.columns[e]];
}

static double squared_distance(const double *row, const double *centre, int width) {
    double square = 0;
    for (int k = 0; k < width; k++)
        square += (row[k] - centre[k]) * (row[k] - centre[k]);
    return square;
}

static const double *row_of(const double *rows, uint64_t key, int width) {
    return rows + (uint32_t)key * UNSCRAMBLE * width;
}

/* Of all but the outliers, where the rows are about their medians and `mean` starts at 0. Returns
 * the extent. */
static double find_moments(const double *rows, int32_t count, int width, uint64_t *keys,
                           double *mean, Square covariance) {
    for (int32_t i = 0; i < count; i++)
        keys[i] = key_of((float)(1 / (1 + squared_distance(rows + i * width, mean, width))), i);
    Ranking nearest = {keys, count, .want = count - count / ROWS_PER_OUTLIER - 1};
    keep_highest(&nearest);
    for (int32_t i = 0; i < nearest.count; i++) {
        const double *row = row_of(rows, keys[i], width);
        for (int k = 0; k < width; k++) {
            mean[k] += row[k];
            for (int l = 0; l <= k; l++)
                covariance[k][l] += row[k] * row[l];
        }
    }
    for (int k = 0; k < width; k++) {
        mean[k] /= nearest.count;
        for (int l = 0; l <= k; l++)
            covariance[l][k] = covariance[k][l] =
                covariance[k][l] / nearest.count - mean[k] * mean[l];
    }
    double extent = DBL_MIN;
    for (int32_t i = 0; i < nearest.count; i++)
        extent = max_real(extent, squared_distance(row_of(rows, keys[i], width), mean, width));
    return extent;
}

static void rotate(double *x, double *y, double cosine, double sine) {
    const double first = *x;
    *x = cosine * first - sine * *y, *y = sine * first + cosine * *y;
}

/* Jacobi's method. The matrix ends nearly diagonal, and `vectors` holds an eigenvector a row. */
static void diagonalise(Square matrix, int width, Square vectors) {
    double trace = 0;
    for (int k = 0; k < width; k++)
        vectors[k][k] = 1, trace += fabs(matrix[k][k]);
    for (int sweep = 0, rotations = 1; rotations && sweep < MOST_SWEEPS; sweep++) {
        rotations = 0;
        for (int p = 0; p < width; p++)
            for (int q = p + 1; q < width; q++) {
                if (!(fabs(matrix[p][q]) > NEARLY_DIAGONAL * trace))
                    continue;
                const double ratio = (matrix[q][q] - matrix[p][p]) / (2 * matrix[p][q]);
                const double tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio));
                const double cosine = 1 / sqrt(1 + tangent * tangent), sine = tangent * cosine;
                for (int k = 0; k < width; k++) {
                    rotate(&matrix[p][k], &matrix[q][k], cosine, sine);
                    rotate(&vectors[p][k], &vectors[q][k], cosine, sine);
                }
                for (int k = 0; k < width; k++)
                    rotate(&matrix[k][p], &matrix[k][q], cosine, sine);
                rotations++;
            }
    }
}

/* A bound on the norm of V V' - I, and so on the share by which V can change a squared length. */
static double distortion_of(Square vectors, int width) {
    double square = 0;
    for (int p = 0; p < width; p++)
        for (int q = 0; q < width; q++) {
            double product = 0;
            for (int k = 0; k < width; k++)
                product += vectors[p][k] * vectors[q][k];
            square += (product - (p == q)) * (product - (p == q));
        }
    return sqrt(square) + width * roundings(width + 1);
}

/* Each coordinate is off by the roundings of the difference, the scale, the map and its sum, as
 * shares of the row's length. Rows that came with an error have it as a share of their lengths from
 * the origin. Both rows of a value move. */
static void bound_errors(const Gaussian *gaussian, double scale, double distortion, Axes *axes) {
    const double units = gaussian->distance->given.a, encoding = units ? roundings(units + 2) : 0;
    double offset = 0;
    for (int k = 0; encoding && k < axes->count; k++)
        offset += scale * fabs(axes->centre[k]);
    axes->error = STRETCH_SLOPE * distortion + 2 * SLOPE * encoding * offset;
    axes->error_per_length =
        2 * SLOPE * (sqrt(axes->count) * roundings(axes->count + 3) + encoding);
}

bool axes_fit(Worker *worker, const Gaussian *gaussian, RowList sample, Axes *axes) {
    const int width = (int)max_int(gaussian->matrix->width, 2);
    const double scale = sqrt(2 * gaussian->gamma);
    const Entries *medians = &gaussian->distance->frame.centre;
    *axes = (Axes){.count = width};
    for (int64_t e = 0; e < medians->count; e++)
        axes->centre[medians->columns[e]] = medians->values[e];
    double *rows = team_allocate(worker, (int64_t)sample.count * width, sizeof *rows);
    uint64_t *keys =
        rows ? memory_attach(rows, team_allocate(worker, sample.count, sizeof *keys)) : NULL;
    double mean[WIDEST_SERIES] = {0};
    Square covariance = {0}, vectors = {0};
    for (int32_t i = 0; keys && i < sample.count; i++) {
        axes_read(worker, axes, gaussian->matrix, sample.rows[i], rows + i * width, 1);
        for (int k = 0; k < width; k++)
            rows[i * width + k] *= scale;
    }
    if (keys)
        axes->extent = find_moments(rows, sample.count, width, keys, mean, covariance);
    memory_free(rows);
    diagonalise(covariance, width, vectors);

    bool finite = true;
    for (int k = 0; k < width; k++) {
        int place = 0;
        for (int l = 0; l < width; l++)
            place += covariance[l][l] > covariance[k][k] ||
                     (covariance[l][l] == covariance[k][k] && l < k);
        axes->variances[place] = max_real(covariance[k][k], DBL_MIN);
        for (int l = 0; l < width; l++)
            axes->map[place][l] = scale * vectors[k][l];
        axes->centre[k] += mean[k] / scale;
        finite &= isfinite(covariance[k][k] + axes->centre[k]);
    }
    bound_errors(gaussian, scale, distortion_of(vectors, width), axes);
    return finite && axes->error < FLT_EPSILON && !team_stopped(worker);
}

#include "algebra/cholesky.h"

#include "backend/cpu/tiles.h"
#include "runtime/costs.h"

enum { SIDE = TRIANGLE_PANEL };
_Static_assert((int)SIDE == (int)PANEL_LANES, "a panel of the triangle is one of the engine");

static int64_t panel_start(int64_t size, int64_t panel) {
    return SIDE * (panel * size - SIDE * panel * (panel - 1) / 2);
}

int64_t triangle_doubles(int64_t size) { return panel_start(size, divide_up(size, SIDE)); }

double *triangle_entry(const Triangle *triangle, int64_t row, int64_t column) {
    const int64_t panel = column / SIDE;
    return triangle->values + panel_start(triangle->size, panel) + (row - panel * SIDE) * SIDE +
           column % SIDE;
}

double cholesky_cycles(double size) {
    return size * size / 2 * (size / 3 * MULTIPLY_ADD_CYCLES + FACTOR_ENTRY_CYCLES);
}

typedef struct {
    const Triangle *triangle;
    int32_t first;
    const Operand *operand;
    double sign, *corner;
} PanelUpdate;

static void add_to_panel(const Tile *tile, const void *context) {
    const PanelUpdate *update = context;
    for (int r = 0; r < tile->row_count; r++)
        tile->routines->accumulate(tile->rows + r, &update->sign, 1, tile->padded_lanes,
                                   update->corner + ((int64_t)tile->first_row + r) * SIDE);
}

static void update_panel(Worker *worker, void *context, int64_t index) {
    PanelUpdate update = *(const PanelUpdate *)context;
    const int32_t first = update.first + (int32_t)index * SIDE;
    const Side below = {update.operand, update.triangle->numbers + first,
                        update.triangle->size - first};
    update.corner = triangle_entry(update.triangle, first, first);
    tiles_run(worker,
              &(TileJob){.a = below,
                         .b = {below.operand, below.rows, (int32_t)min_int(SIDE, below.count)},
                         .reduce = add_to_panel,
                         .context = &update,
                         .any_order = true});
}

bool triangle_add_products(const Triangle *triangle, int32_t first, double *rows, int64_t width,
                           double sign) {
    const double count = triangle->size - first, cycles = MULTIPLY_ADD_CYCLES * (double)width;
    PlainOperand plain;
    const PackedRows packed = {.width = width, .values = rows, .offsets = triangle->zeros};
    PanelUpdate update = {triangle, first, operand_plain(&plain, packed, cycles), .sign = sign};
    return team_run(triangle->worker, divide_up(triangle->size - first, SIDE),
                    cycles * count * count / 2, update_panel, &update);
}

/* The diagonal block of a panel, by columns. It keeps the negated factor for the rows below. */
typedef struct {
    const Triangle *triangle;
    int32_t first;
    double negated[SIDE][SIDE];
} Corner;

/* Finishes one of a square's columns, which are stored as rows, but for the division. */
static void eliminate(const Corner *corner, const Routines *routines, double square[SIDE][SIDE],
                      int column) {
    routines->dense.combine(&(PackedRows){.width = SIDE, .values = square},
                            corner->triangle->numbers, column, corner->negated[column],
                            square[column]);
}

static bool factor_corner(Corner *corner) {
    const Triangle *triangle = corner->triangle;
    const Routines *routines = float64_routines(triangle->worker);
    const int size = (int)min_int(SIDE, triangle->size - corner->first);
    double (*block)[SIDE] = (void *)triangle_entry(triangle, corner->first, corner->first);
    double square[SIDE][SIDE];
    for (int c = 0; c < size; c++) {
        for (int r = 0; r < SIDE; r++)
            square[c][r] = r >= c && r < size ? block[r][c] : 0;
        eliminate(corner, routines, square, c);
        if (!(square[c][c] > 0))
            return false;
        const double per_root = 1 / sqrt(square[c][c]);
        for (int r = c; r < size; r++) {
            block[r][c] = square[c][r] *= per_root;
            corner->negated[r][c] = -block[r][c];
        }
        memset(square[c], 0, (size_t)c * sizeof(double));
    }
    return true;
}

/* By substitution: multiplying by the corner's inverse would not be backward stable. */
static void divide_by_corner(Worker *worker, void *context, int64_t index) {
    const Corner *corner = context;
    const Routines *routines = float64_routines(worker);
    const int64_t first = corner->first + (index + 1) * SIDE;
    const int count = (int)min_int(SIDE, corner->triangle->size - first);
    double (*block)[SIDE] = (void *)triangle_entry(corner->triangle, first, corner->first);
    double square[SIDE][SIDE];
    for (int c = 0; c < SIDE; c++) {
        for (int r = 0; r < SIDE; r++)
            square[c][r] = r < count ? block[r][c] : 0;
        eliminate(corner, routines, square, c);
        const double per_root = -1 / corner->negated[c][c];
        for (int r = 0; r < count; r++)
            block[r][c] = square[c][r] *= per_root;
    }
}

bool cholesky_factor(const Triangle *triangle) {
    Corner corner = {.triangle = triangle};
    for (; corner.first < triangle->size; corner.first += SIDE) {
        const int32_t below = triangle->size - corner.first - SIDE;
        if (!factor_corner(&corner))
            return false;
        if (below > 0 &&
            (!team_run(triangle->worker, divide_up(below, SIDE), FACTOR_ENTRY_CYCLES * SIDE * below,
                       divide_by_corner, &corner) ||
             !triangle_add_products(triangle, corner.first + SIDE,
                                    triangle_entry(triangle, 0, corner.first), SIDE, -1)))
            return false;
    }
    return true;
}

/* One panel's share of solving with L, or with L'. */
static void substitute(const Triangle *factor, int32_t first, bool transposed, double *x) {
    const LayoutRoutines *routines = &float64_routines(factor->worker)->dense;
    const int size = (int)min_int(SIDE, factor->size - first), below = factor->size - first - size;
    double (*block)[SIDE] = (void *)triangle_entry(factor, first, first);
    const PackedRows rest = {.width = SIDE, .values = block + size};
    double negated[SIDE] = {0};
    x += first;
    if (transposed) {
        routines->combine(&rest, factor->numbers, below, x + size, negated);
        for (int r = size - 1; r >= 0; r--) {
            x[r] = (x[r] - negated[r]) / block[r][r];
            for (int c = 0; c < r; c++)
                negated[c] += block[r][c] * x[r];
        }
        return;
    }
    for (int r = 0; r < size; r++) {
        for (int c = 0; c < r; c++)
            x[r] -= block[r][c] * x[c];
        x[r] /= block[r][r];
        negated[r] = -x[r];
    }
    routines->dot(&rest, factor->numbers, below, negated, x + size);
}

void cholesky_solve(const Triangle *factor, double *x) {
    int32_t first = 0;
    for (; first < factor->size; first += SIDE)
        substitute(factor, first, false, x);
    while ((first -= SIDE) >= 0)
        substitute(factor, first, true, x);
}

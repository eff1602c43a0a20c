/* The public calls need no more of a back end than its table: whole solves and predictions on the
 * one of plain loops agree with the CPU's. */
#include "agreement.h"
#include "loops.h"

enum { WIDTH = 5 };

static int loads[MOST_PRECISIONS];

static bool load_and_count(Reader *reader, Subproblem *set) {
    loads[set->precision - LOOPS_BACKEND.precisions]++;
    return LOOPS_BACKEND.load(reader, set);
}

static void check_solves(int kernel, Task task) {
    Sample sample = {0};
    if (kernel)
        add_leaf(&sample, kernel, -1);
    else /* so wide that bfloat16 serves */
        add(&sample, FSVM_RBF, base(&sample, FSVM_DISTANCE, -1), -1, 0, 0.1, 0);
    describe("kernel %d, formulation %d, C %g, tol %g", kernel, task.formulation, task.C, task.tol);
    fsvm_backend loops = LOOPS_BACKEND;
    loops.load = load_and_count;
    expect_agreement(&loops, &sample, WIDTH, 1, task);
}

void check_second_backend(void) {
    for (int kernel = 0; kernel < 3; kernel++)
        for (int formulation = 0; formulation < FORMULATIONS; formulation++) {
            check_solves(kernel, (Task){formulation, 0.5, 0.1});
            check_solves(kernel, (Task){formulation, 0.5, 1e-9});
            check_solves(kernel, (Task){formulation, 30, 1e-3});
        }
    describe("all solves");
    expect(loads[0] && loads[1], "steps are taken in both reduced precisions");
}

#include "linear/solve.h"

fsvm_status linear_solve(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                         Proof *proof) {
    return newton_minimise(p, point, goal, limits, proof);
}

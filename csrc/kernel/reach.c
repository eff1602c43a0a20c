#include "kernel/reach.h"

enum { WIDEST_EXPONENT = 512, HALVINGS = 18 }; /* these find a reach to 0.3% */

static double bound_of(const fsvm_step *step, double distance, const double *bounds) {
    const double u = step->first < 0 ? 0 : bounds[step->first];
    const double v = step->second < 0 ? 0 : bounds[step->second];
    const double r = sqrt(step->a * distance);
    switch (step->operation) {
    case FSVM_RBF:
        return exp(-step->a * distance);
    case FSVM_MATERN:
        return r > 1000 ? 0
                        : exp(-r) * (1 + (step->degree > 0) * r + (step->degree > 1) * r * r / 3);
    case FSVM_POLYNOMIAL:
        return pow(fabs(step->a) * u + fabs(step->b), (double)step->degree);
    case FSVM_TANH:
        return min_real(fabs(step->a) * u + fabs(step->b), 1);
    case FSVM_EXP:
        return exp(u);
    case FSVM_SUM:
        return fabs(step->a) * u + fabs(step->b) * v;
    case FSVM_TIMES:
        return u * v;
    default:
        return INFINITY;
    }
}

double bound_beyond(const Program *program, int32_t step, double distance, double *work) {
    for (int32_t i = 0; i < program->count; i++) {
        const fsvm_step *given = &program->steps[i].given;
        const double bound = bound_of(given, given->first == step ? distance : 0, work);
        work[i] = isnan(bound) ? INFINITY : bound;
    }
    return work[program->count - 1];
}

double reach_of(const Program *program, int32_t step, double value, double *work) {
    double near = -WIDEST_EXPONENT, far = WIDEST_EXPONENT;
    if (!(bound_beyond(program, step, exp2(far), work) <= value))
        return INFINITY;
    for (int turn = 0; turn < HALVINGS; turn++) {
        const double middle = (near + far) / 2;
        *(bound_beyond(program, step, exp2(middle), work) <= value ? &far : &near) = middle;
    }
    return exp2(far);
}

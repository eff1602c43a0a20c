/* The variables that Newton's method works on. The rest are far from any bend of their loss, and
 * keep their shares.
 *
 * A proximal step on the shares, about their centres, smooths the loss over a `width` of residuals.
 * A share is then a ramp of its shifted residual, which is its residual plus width * centre.
 * Residuals follow the steps rather than w, as the rounding of w would swamp a steep ramp. */
#pragma once

#include "linear/pass.h"

/* Sums over the working variables, each term times its cost. */
typedef struct {
    double loss, gap; /* their terms of the primal objective and of the duality gap */
    double movement;  /* the proximal term: width (share - centre)^2 / 2 */
    double violation; /* the most of width |share - centre|, which is their KKT violation */
    double switched;  /* how many have just gone to another piece of the ramp */
} Measures;

typedef struct {
    const LinearProblem *p;
    LinearPoint point;
    double *sum; /* the w that the shares add up to */
    double width;
    Ramp ramp;
    int32_t count, *variables;
    double *costs, *shifted, *centres, *changes; /* the last are the residuals' along a direction */
    int32_t unclipped_count, *unclipped;         /* the variables on the ramp's slope */
    double typical_change;                       /* their root mean square */
    Measures measures;
} Working;

/* Called twice: to count its bytes, and to point at them. */
void working_lay_out(Working *working, Arena *arena, const LinearProblem *p);

/* Lists about this share of the variables that have a cost. Their residuals are then to be written
 * to `shifted`, with a width of 0. */
RowList working_open(Working *working, double share);
/* Begins a proximal step from the present shares. */
void working_centre(Working *working, double width);

/* The share of the unclipped variables that would stay so in a proximal step of this width. */
double working_retained(const Working *working, double width);
/* Between `working_centre` and the next move: subtracts from the gradient what the sum would gain
 * if the variables that were unclipped stayed so. */
bool working_predict(const Working *working, double *gradient);

/* Each is false once the call has stopped. The second moves the residuals by `length` times their
 * changes, and brings the shares and all that follows from them up to date. */
bool working_aim(Working *working, const double *direction);
bool working_move(Working *working, double length);

/* What the losses add to the slope of the objective between the start of the step and this length,
 * and their curvature there. */
void working_along(const Working *working, double length, double out[2]);

/* Sets aside the variables that are further from a bend than `room` times their own last change and
 * the typical one. It does nothing, and says so, if that would spare little. */
bool working_shrink(Working *working, double room);

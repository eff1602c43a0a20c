/* Proximal steps on the dual, each a stage that a semismooth Newton method solves on w. That is the
 * augmented Lagrangian method of Li, Sun and Toh (2018). A squared loss is smooth already, and
 * needs the proximal term only to approach a large C by stages. */
#pragma once

#include "linear/goal.h"
#include "linear/system.h"
#include "linear/working.h"

typedef struct {
    const LinearProblem *p;
    Goal goal;
    Limits *limits;
    Working working;
    System system;
    double *gradient, *direction;
    double objective;   /* as last seen on all variables */
    double target_size; /* the scale of the residuals */
    double resolution;  /* the violation below which the stages seem to find only rounding */
    double room;        /* for shrinking */
    double slack;       /* how far residuals may yet move before those set aside need a look */
    bool is_shrunk;
    int patience; /* the steps that may show a ramp to be too narrow, before it widens */
} Stages;

typedef enum {
    REACHED, /* the goal, on the working variables */
    STALLED, /* rounding leaves no gain */
    STRAYED, /* so far that the variables set aside need a look */
    STOPPED, /* by a limit, or with the call */
} Ending;

/* The working variables must be open, with their residuals. */
Ending stages_descend(Stages *s, double width);

/* Sets the gradient at w, and gives its square. */
double stages_find_gradient(Stages *s);
/* Sets Newton's direction for that gradient, and the residuals' changes along it. */
bool stages_find_direction(Stages *s, double enough);

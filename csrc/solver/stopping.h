/* When to stop a descent, and a solve. Only stopping.c reads the problem's stopping rule. */
#pragma once

#include "solver/budget.h"
#include "solver/held_out.h"
#include "solver/strategy.h"

typedef struct {
    const Dual *dual;
    fsvm_stop_rule rule;
    double least_squared_distance;
    double asked_tol, tol; /* the problem's; and the gap to reach, which may follow the margin */
    HeldOut held_out;
    bool defers_proof; /* to the problem's family */
} Stopping;

typedef struct {
    bool stops;
    fsvm_status status;
    fsvm_cause cause;
} Verdict;

void stopping_lay_out(Stopping *stop, Arena *arena, const Dual *dual, const fsvm_problem *problem);
void stopping_begin(Stopping *stop);
bool accepts_estimates(const Stopping *stop);
bool ends_at_sign(const Stopping *stop);
bool ends_at_touching(const Stopping *stop);
bool follows_margin(const Stopping *stop);
/* What the rule needs of a certificate, which may be more or less than the wanted depth. */
Request certificate_request(const Stopping *stop, const Active *active, const Precision *precision,
                            Depth wanted);
/* Brings a relative tol up to date. */
void follow_margin(Stopping *stop, const double multipliers[PARTS], double gap);

/* Twice the margin that a relative tol has followed, or else 0. */
double margin_band(const Stopping *stop);

/* The gap at which the steps of the last descent will stop. */
double final_goal(const Stopping *stop, const Certificate *last);
/* That of this descent, or infinity where none is worth reaching. It follows the margin first. */
double descent_goal(Stopping *stop, const Active *active, const Certificate *last,
                    const Strategy *strategy, double start_gap);
bool sign_seems_proven(const Stopping *stop, const Active *active);
/* Direct steps can make beta, and so its rounding, many times larger within one descent. */
bool coefficients_are_huge(const Stopping *stop);

Verdict judge(const Stopping *stop, const Certificate *certificate, const Strategy *strategy,
              const Budget *budget);
/* The certificate's, with the held-out row's decision value under FSVM_STOP_SIGN. */
fsvm_certificate answer_record(const Stopping *stop, const Certificate *certificate,
                               const fsvm_problem *problem);

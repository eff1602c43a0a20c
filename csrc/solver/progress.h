/* How far a solve has come, for a caller that shows it. Nothing here changes a result.
 *
 * Its share is the work so far, beside that and an estimate of the rest. The share may fall. */
#pragma once

#include "solver/budget.h"

/* Rounds after samples or after a certificate only mend what those left. */
typedef enum { FIRST_LAP, AFTER_SAMPLES, AFTER_CERTIFICATE } Lap;

/* After the solution of a sample with this share of the variables. */
void show_sample(Budget *budget, const Dual *dual, const Precision *precision, double share);
/* After a round. The gap is in tols, now and as the solve began. */
void show_round(Budget *budget, const Dual *dual, const Precision *precision, double gap,
                double first_gap, Lap lap);
void show_end(Budget *budget);

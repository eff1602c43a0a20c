/* A product through the Gaussian's series, which costs as the sum of its lists' lengths. */
#pragma once

#include "backend/cpu/repeats.h"
#include "backend/cpu/series_plan.h"

/* Frees the plan. What the series cannot take within the slack goes through `multiply`, with none.
 */
bool multiply_by_series(Reader *reader, SeriesPlan *plan, const Product *product,
                        Multiply multiply);

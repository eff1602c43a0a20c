/* A product through the Gaussian's series, which costs as the sum of its lists' lengths. */
#pragma once

#include "backend/cpu/repeats.h"
#include "backend/cpu/series_plan.h"

/* Frees the plan. The far terms and rows go through `multiply`, with no slack. */
bool multiply_by_series(Reader *reader, SeriesPlan *plan, const Product *product,
                        Multiply multiply);

/* The linear engine's constants. Each was chosen on a spread of real and generated data. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#define TRACE(...) (getenv("TRACE") ? (void)fprintf(stderr, __VA_ARGS__) : (void)0)
static inline double tune(const char *name, double value) { const char *s = getenv(name); return s ? atof(s) : value; }

static const double FIRST_ITERATIONS = 15, GRAM_REUSES = 3, EXACTNESS_WORTH = 2, WOODBURY_PASSES = 10;
static const double FIRST_DAMPING = 1e-14, DAMPING_GROWTH = 100, SOUND_PIVOT = 1e-11;
static const double OUTSIZE = 30, DIAGONAL_SHARE = 0.01, ROUGH_ACCURACY = 0.2, FINE_ACCURACY = 1e-6;
static const double SMALL_BYTES = 1 << 20, MOST_BYTES = 1 << 29, MEMORY_PRICE = 5;
enum { MOST_OUTSIZE = 16, MOST_ITERATIONS = 1000, MOST_REFINEMENTS = 50 };
enum { SEARCHED_AT_ONCE = 1 << 14, PROBED_VARIABLES = 1000 };
static const double MOST_KEPT = 0.7, OUTLYING_ROW = 10, LEVEL_SLOPE = 0.01, LONGEST_GROWTH = 16;
enum { MOST_LINE_TRIES = 60, FEW_STEPS = 6, MOST_IDLE_STEPS = 4, MOST_STUCK_STAGES = 3, MOST_SETBACKS = 4 };
static const double LEAST_SHRINKING_LENGTH = 0.3, SLACK_SHARE = 2, FAST_FALL = 64, USUAL_FALL = 8, SLOW_FALL = 2;
static const double IDLE_GAIN = 1e-15, STAGE_ACCURACY = 0.1, FIRST_STIFFNESS = 100, GOAL_LEEWAY = 4;
static const double ROOM_GROWTH_ = 2, FIRST_ROOM_ = 2;
static const double IDLE_STAGE = 1e-3, QUICK_FALL = 1e-2, FIRST_WIDTH = 1;
static const double SAMPLE_ROWS_PER_COLUMN = 8, SMALLEST_SAMPLE_ROWS = 2000, SAMPLE_FALL = 8, SAMPLE_NOISE = 1;
enum { LONGER_STEPS = 3 };
static const double ROUND_GAIN = 1e6, SPARE_PER_COLUMN = 1e9, RESOLVED_RESIDUAL = 1e-13;
enum { MOST_ROUNDS = 4, MANY_STEPS = 30 };

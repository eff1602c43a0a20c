/* The memory of a panel of packed rows. */
#pragma once

#include "backend/cpu/simd/simd.h"

/* The bytes that a panel's values need, given its step, source, rows and lanes. */
size_t panel_measure(const Routines *routines, Panel *panel);

/* Leaves a sparse panel's slots 0, as the next one expects them. */
void panel_clear(const Panel *panel);

/* The host computes a sample of a proof's gradients again, without the device that found them. This
 * turns a gross fault of a device or its driver into an error. It is no part of the proof. */
#pragma once

#include "solver/gradient.h"

/* After a proof. False if the call has failed. */
bool audit_gradient(const FullGradient *gradient);

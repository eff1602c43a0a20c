/* A second back end, of plain loops. It shows what the boundary asks of one. */
#pragma once

#include "backend.h"

extern const fsvm_backend LOOPS_BACKEND;

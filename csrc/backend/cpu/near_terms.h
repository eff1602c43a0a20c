/* A narrow kernel's product, with each panel of rows against only the terms that are near it. */
#pragma once

#include "backend/skipping.h"

SkippingCosts near_terms_costs(const Reader *reader, const Product *product);
bool multiply_near_terms(Reader *reader, const Product *product, const Skipping *plan);

/* Rows on the card. The host packs them just as for its own tiles, and uploads that. */
#pragma once

#include "backend/cpu/operand.h"
#include "backend/cuda/state.h"

/* For one program, in one precision. These are also the back end's Queries. */
struct DeviceRows {
    Pool *pool;
    Address parts;   /* a Part for each step */
    Operand *packed; /* on the host; kept only of a linear kernel's own, from which it finds w */
    int buffer_count;
    Buffer buffers[];
};

/* Each is NULL on failure. */
DeviceRows *rows_create(Reader *reader, const Precision *precision, Rows rows,
                        const double *diagonals);
void rows_destroy(DeviceRows *rows);
const DeviceRows *own_rows(Reader *reader, const Precision *precision);

/* The queries, or with NULL the Gram matrix's own rows. */
static inline const DeviceRows *rows_of(Reader *reader, const Precision *precision,
                                        const Queries *queries) {
    return queries ? (const DeviceRows *)queries : own_rows(reader, precision);
}

/* Two bfloat16 whose sum has 16 significant bits or more, as tensor cores take them. */
extern const NumberType BFLOAT16_PAIR;

/* A kernel with its rows and queries, for each kind of operand that the core takes. */
#ifndef CHECK_SUBJECTS_H
#define CHECK_SUBJECTS_H

#include "programs.h"

enum { CLASSES = 3, PAIRS = 3, QUERIES = 70, INPUTS = 2 };

typedef enum {
    DENSE,  /* a few columns, whose values are never cached */
    CACHED, /* more of them */
    PIXELS, /* many more, of few values, which enough rows multiply as integers */
    CLUMPS, /* far apart, so that the kernel is narrow */
    SPARSE, /* with 32-bit indices */
    VAST,   /* with 64-bit indices, and so many columns that they need a dictionary */
    LINEAR, /* which goes through w */
    SPARSE_LINEAR,
    DISTANCE,  /* which float32 screens for neighbours */
    FAR_APART, /* the same, in clusters too far apart for float32 */
    INDEFINITE,
    COMPOUND, /* of two inputs, with shared products and a diagonal */
    STRINGS,  /* every kernel on them, in one sum */
    PRECOMPUTED,
    FUNCTION,
    KINDS,
} Kind;

typedef struct {
    Kind kind;
    Sample sample;
    fsvm_matrix inputs[INPUTS], queries[INPUTS];
    int32_t count, *numbers; /* 0, 1, 2 and so on */
    int32_t starts[CLASSES + 1];
} Subject;

extern const char *const KIND_NAMES[KINDS];

/* The classes' centres are `separation` apart, in columns that span 1. */
void subject_open(Subject *subject, Kind kind, int32_t count, double separation);
void subject_close(Subject *subject);

/* As fsvm_gram_create, and as an fsvm_call's `compare`. */
fsvm_error subject_gram(const fsvm_call *call, const Subject *subject, size_t cache_bytes,
                        fsvm_gram **gram);
int subject_compare(void *context, const fsvm_objects *a, const fsvm_objects *b, double *out);

#endif

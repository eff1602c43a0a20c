#include <stdio.h>
#include <stdlib.h>
#define TRACE(...) (getenv("TRACE") || getenv("T2") ? (void)fprintf(stderr, __VA_ARGS__) : (void)0)
static inline double tune(const char *name, double value) {
    const char *s = getenv(name);
    return s ? atof(s) : value;
}

/* Makes the system fail the core. CMakeLists.txt sends the core's calls here. */
#ifndef CHECK_FAULTS_H
#define CHECK_FAULTS_H

#include "check.h"

typedef enum { NO_FAULT, ALLOCATION, THREAD, INTERRUPTION } Cause;

typedef struct {
    Cause cause;
    long after;   /* this many requests are granted first */
    bool lasting; /* all later ones fail too */
} Fault;

/* Only while no call is running. The end says whether the fault came about. */
void fault_begin(Fault fault);
bool fault_end(void);
long fault_requests(void); /* since its beginning */

/* Counts one request, and says whether it must fail. */
bool fault_strikes(Cause cause);

/* Blocks, mappings and threads that have not been given back. */
int64_t resources_held(void);

/* Since this was last called, the most that the core has added to the bytes that it holds. */
int64_t most_bytes_held(void);

/* In place of malloc: it never fails. */
void *allocate(size_t bytes);

#endif

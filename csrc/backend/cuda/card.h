/* One card and its driver, for any number of threads. */
#pragma once

#include "backend/cuda/driver.h"
#include "runtime/team.h"

typedef struct {
    Driver driver;
    fsvm_card facts;
    int float64_ratio; /* how many times slower than float32 */
    int handle;
    Context context; /* the primary one, which other libraries in the process share */
    int64_t process;
    Lock lock; /* for `failure` */
    char failure[FSVM_MESSAGE_BYTES];
} Card;

/* Where it fails, `failure` says why, and there is nothing to close. */
fsvm_error card_open(Card *card, int ordinal);
void card_close(Card *card);

/* CUDA does not survive a fork, so a child neither calls the driver nor takes our locks. */
bool card_is_inherited(const Card *card);

/* Calls one of the driver's functions with the card's context current, and then puts back the
 * thread's own. Gives its status, and notes any failure. */
#define CALL(card, name, ...)                                                                      \
    (card_enter(card) ? card_leave(card, #name, (card)->driver.name(__VA_ARGS__)) : NO_CONTEXT)
/* Likewise for giving something back, whose failure nobody could act on. */
#define RELEASE(card, name, ...)                                                                   \
    ((void)(card_enter(card) && card_leave(card, NULL, (card)->driver.name(__VA_ARGS__))))
enum { NO_CONTEXT = 201 }; /* CUDA_ERROR_INVALID_CONTEXT */
bool card_enter(Card *card);
Status card_leave(Card *card, const char *name, Status status);

__attribute__((format(printf, 2, 3))) void card_note(Card *card, const char *format, ...);

/* Fails the call, unless the status is a success. */
bool succeeded(Worker *worker, Status status);

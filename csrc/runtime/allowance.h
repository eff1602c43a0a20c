/* Memory that pieces side by side must share. It decides when a piece goes on, and never how.
 *
 * Pieces queue until their claims fit, or nothing is claimed. One that holds some already could
 * wait for ever, so it passes the queue, and one of those at a time may overdraw. */
#pragma once

#include <stdatomic.h>

#include "runtime/team.h"

typedef struct Claim Claim;

/* Starts zeroed but for the first, as does a claim. */
typedef struct {
    int64_t bytes;
    atomic_llong claimed, tickets, served;
    _Atomic(Claim *) debtor;
} Allowance;

struct Claim {
    Allowance *allowance;
    int64_t held, wanted, ticket;
};

static inline bool claim_is_granted(void *context) {
    Claim *claim = context, *debtor = NULL;
    Allowance *all = claim->allowance;
    const int64_t more = claim->wanted - claim->held;
    if (!claim->held && claim->ticket != all->served)
        return false;
    long long claimed = all->claimed;
    while (claimed == claim->held || claimed + more <= all->bytes)
        if (atomic_compare_exchange_weak(&all->claimed, &claimed, claimed + more))
            return true;
    if (!claim->held ||
        !(atomic_compare_exchange_strong(&all->debtor, &debtor, claim) || debtor == claim))
        return false;
    all->claimed += more;
    return true;
}

/* Raises what it holds to so many bytes. False once the call has stopped. */
static inline bool claim_raise(Worker *worker, Claim *claim, int64_t bytes) {
    const bool queues = !claim->held;
    claim->wanted = bytes, claim->ticket = queues ? claim->allowance->tickets++ : 0;
    if (!team_await(worker, claim_is_granted, claim))
        return false;
    claim->held = bytes;
    claim->allowance->served += queues;
    team_announce(worker);
    return true;
}

/* To what it held before it was raised, or to 0. */
static inline void claim_lower(Worker *worker, Claim *claim, int64_t bytes) {
    claim->allowance->claimed -= claim->held - bytes;
    claim->held = bytes;
    if (claim->allowance->debtor == claim)
        claim->allowance->debtor = NULL;
    team_announce(worker);
}

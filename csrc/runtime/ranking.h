/* Picking the places with the highest scores. */
#pragma once

#include "runtime/base.h"

/* Multiplying by the first spreads any run of numbers evenly. The second undoes it, modulo 2^32. */
static const uint32_t SCRAMBLE = 0x9e3779b1u, UNSCRAMBLE = 0x0e8b2f51u;

/* The `want` highest keys among those offered. Keys gather until there are twice too many, so that
 * an offer is usually one comparison. */
typedef struct {
    uint64_t *keys;
    int32_t count, want;
    uint64_t floor;
} Ranking;

/* A key holds a score above a scrambled place, so that ties (at the start, every score) give a
 * spread of rows however the caller sorted them. */
static inline uint64_t key_of(float score, int32_t place) {
    uint32_t bits; /* ordered like the score, which is not negative */
    memcpy(&bits, &score, sizeof bits);
    return (uint64_t)bits << 32 | (uint32_t)place * SCRAMBLE;
}

/* Quickselect, with a partition that does not branch. Keys are distinct. */
static inline void keep_highest(Ranking *ranking) {
    uint64_t *keys = ranking->keys;
    if (ranking->count <= ranking->want)
        return;
    for (int32_t low = 0, high = ranking->count;;) {
        int32_t middle = low + (high - low) / 2, above = low;
        uint64_t pivot = keys[middle];
        keys[middle] = keys[high - 1];
        for (int32_t at = low; at < high - 1; at++) {
            uint64_t key = keys[at];
            keys[at] = keys[above];
            keys[above] = key;
            above += key > pivot;
        }
        keys[high - 1] = keys[above];
        keys[above] = pivot;
        if (above == ranking->want) {
            ranking->floor = pivot;
            ranking->count = above;
            return;
        }
        if (above < ranking->want)
            low = above + 1;
        else
            high = above;
    }
}

static inline void offer(Ranking *ranking, uint64_t key, bool eligible) {
    ranking->keys[ranking->count] = key;
    ranking->count += eligible & (key > ranking->floor);
    if (ranking->count > 2 * ranking->want)
        keep_highest(ranking);
}

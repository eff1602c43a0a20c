#include "backend/cuda/held.h"

#include "backend/cuda/operations.h"

Held *held_by(Reader *reader) {
    if (!reader->held && (reader->held = team_allocate(reader->worker, 1, sizeof(Held))))
        *(Held *)reader->held = (Held){.is_current = false};
    return reader->held;
}

void cuda_forget(Reader *reader) {
    Held *held = reader->held;
    Pool *pool = &device_of(reader->gram)->pool;
    pool_return(pool, held->block);
    for (int k = 0; k < HELD_ARRAYS; k++)
        pool_return(pool, held->buffers[k]);
    memory_free(held);
}

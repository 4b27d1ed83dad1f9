/* pool.c: the slow path of a pool. */
#include "analyze/pool.h"

enum { FIRST_CHUNK = 8, LARGEST_CHUNK = 4096 };

void *pool_take_unused(struct pool *pool, size_t size) {
    if (!pool->unused) {
        pool->chunk_length = CLAMP(pool->chunk_length * 2, FIRST_CHUNK, LARGEST_CHUNK);
        pool->unused = pool->chunk_length;
        pool->chunk = g_malloc_n(pool->chunk_length, size);
        pool->chunks = g_slist_prepend(pool->chunks, pool->chunk);
    }
    return pool->chunk + (pool->chunk_length - pool->unused--) * size;
}

// The program replaces malloc with a mutex-guarded allocator that the C library then uses too.
// expect: clean
// flags: -fno-builtin
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block {
    struct block *next;
    size_t order;
} * lists[32];
static _Alignas(16) char arena[32 << 20];
static size_t used;

void *malloc(size_t size) {
    size_t order = 4;
    while (order < 31 && 1ul << order < size)
        order++;
    pthread_mutex_lock(&lock);
    struct block *block = lists[order];
    if (block) {
        lists[order] = block->next;
    } else if (used + sizeof *block + (1ul << order) <= sizeof arena) {
        block = (struct block *)(arena + used);
        block->order = order;
        used += sizeof *block + (1ul << order);
    }
    pthread_mutex_unlock(&lock);
    return block ? block + 1 : (errno = ENOMEM, NULL);
}

void free(void *pointer) {
    if (!pointer)
        return;
    if ((size_t)pointer - (size_t)arena >= sizeof arena)
        _exit(2);
    struct block *block = (struct block *)pointer - 1;
    pthread_mutex_lock(&lock);
    block->next = lists[block->order];
    lists[block->order] = block;
    pthread_mutex_unlock(&lock);
}

void *calloc(size_t count, size_t size) {
    void *pointer = __builtin_mul_overflow(count, size, &size) ? NULL : malloc(size);
    return pointer ? memset(pointer, 0, size) : NULL;
}

void *realloc(void *old, size_t size) {
    size_t room = old ? 1ul << ((struct block *)old - 1)->order : 0;
    void *fresh = malloc(size);
    if (fresh && old)
        memcpy(fresh, old, room < size ? room : size), free(old);
    return fresh;
}

static void *format(void *arg) {
    for (int i = 0; i < 3000; i++) {
        char *text;
        CHECK(asprintf(&text, "%*d", i % 300, i) > 0 && atoi(text) == i);
        free(text);
    }
    return arg;
}

int main(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, format, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    puts("12000 strings came from the program's own arena");
    return 0;
}

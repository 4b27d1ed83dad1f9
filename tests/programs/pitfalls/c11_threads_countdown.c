// Workers made with C11 threads.h update shared state under an mtx_t and main waits for them on a
// cnd_t.
// expect: clean
#include <assert.h>
#include <threads.h>

static mtx_t lock;
static cnd_t all_done;
int remaining = 3, total;

static int worker(void *arg) {
    mtx_lock(&lock);
    total += *(int *)arg;
    if (--remaining == 0)
        cnd_signal(&all_done);
    mtx_unlock(&lock);
    return 0;
}

int main(void) {
    int shares[3] = {1, 2, 4};
    thrd_t t[3];
    mtx_init(&lock, mtx_plain);
    cnd_init(&all_done);
    for (int i = 0; i < 3; i++)
        thrd_create(&t[i], worker, &shares[i]);
    mtx_lock(&lock);
    while (remaining > 0)
        cnd_wait(&all_done, &lock);
    mtx_unlock(&lock);
    assert(total == 7);
    for (int i = 0; i < 3; i++)
        thrd_join(t[i], NULL);
    cnd_destroy(&all_done);
    mtx_destroy(&lock);
    return 0;
}

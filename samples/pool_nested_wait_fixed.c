// A page does not wait for its chart. main, which is outside the pool, waits for both, so no
// worker is ever held up by the queue.
// expect: clean
#include <unistd.h>

#include "pool.h"

struct page {
    struct task layout, chart;
};

static struct pool pool;

static void draw_chart(void *page) {
    (void)page;
}

static void lay_out(void *argument) {
    struct page *page = argument;
    pool_submit(&pool, &page->chart, draw_chart, page);
}

int main(void) {
    struct page first, second;
    pool_start(&pool, 2);
    pool_submit(&pool, &first.layout, lay_out, &first);
    usleep(10000); // requests seldom overlap
    pool_submit(&pool, &second.layout, lay_out, &second);
    pool_wait(&pool, &first.layout);
    pool_wait(&pool, &second.layout);
    pool_wait(&pool, &first.chart);
    pool_wait(&pool, &second.chart);
    pool_stop(&pool);
    return 0;
}

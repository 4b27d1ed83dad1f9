// A pool task waits for a task that is queued behind it. One page at a time is fine, since the
// other worker draws its chart. Two pages at once take both workers, and no chart is ever drawn.
// expect: fails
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
    pool_wait(&pool, &page->chart);
}

int main(void) {
    struct page first, second;
    pool_start(&pool, 2);
    pool_submit(&pool, &first.layout, lay_out, &first);
    usleep(10000); // requests seldom overlap
    pool_submit(&pool, &second.layout, lay_out, &second);
    pool_wait(&pool, &first.layout);
    pool_wait(&pool, &second.layout);
    pool_stop(&pool);
    return 0;
}

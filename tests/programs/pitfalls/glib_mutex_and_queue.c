// Jobs reach GLib threads through a GAsyncQueue and the total is guarded by a GMutex, both built on
// futexes.
// expect: clean
// flags: $(pkg-config --cflags --libs glib-2.0)
#include <glib.h>

static GAsyncQueue *jobs;
static GMutex total_lock;
int total;

static gpointer consume(gpointer data) {
    for (int i = 0; i < 20; i++) {
        int *job = g_async_queue_pop(jobs);
        g_mutex_lock(&total_lock);
        total += *job;
        g_mutex_unlock(&total_lock);
        g_free(job);
    }
    return data;
}

int main(void) {
    jobs = g_async_queue_new();
    GThread *a = g_thread_new("a", consume, NULL);
    GThread *b = g_thread_new("b", consume, NULL);
    for (int i = 1; i <= 40; i++) {
        int *job = g_new(int, 1);
        *job = i;
        g_async_queue_push(jobs, job);
    }
    g_thread_join(a);
    g_thread_join(b);
    g_async_queue_unref(jobs);
    return total != 820;
}

// A table is indexed by socket number, which the kernel hands out again only after a close.
// expect: clean
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static long served[1024];

static void *serve(void *unused) {
    for (int i = 0; i < 50; i++) {
        int connection = socket(AF_UNIX, SOCK_STREAM, 0);
        served[connection]++;
        close(connection);
        usleep(100);
    }
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, serve, NULL);
    serve(NULL);
    pthread_join(other, NULL);
    long total = 0;
    for (int i = 0; i < 1024; i++)
        total += served[i];
    return total != 100;
}

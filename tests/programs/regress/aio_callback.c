// A callback follows its request, though libc's helper thread is older.
// expect: clean
#include <aio.h>
#include <fcntl.h>
#include <semaphore.h>

sem_t done;
int round_number;

static void finish(union sigval unused) {
    round_number++;
    sem_post(&done);
}

int main(void) {
    char byte;
    sem_init(&done, 0, 0);
    struct aiocb request = {
        .aio_fildes = open("/dev/zero", O_RDONLY),
        .aio_buf = &byte,
        .aio_nbytes = 1,
        .aio_sigevent = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = finish}};
    while (round_number++ < 10) {
        aio_read(&request);
        sem_wait(&done);
    }
}

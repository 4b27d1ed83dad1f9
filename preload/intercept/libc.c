/* libc.c: the places where libc's own locks, streams and results matter to the program, at the full
 * level. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "intercept/filled.h"
#include "translate/ordering.h"

#define WRAPPED(id, type) ((__typeof__(&(type)))wrapper_##id.function)

static int lock_in_loader(pthread_mutex_t *mutex);
static int unlock_in_loader(pthread_mutex_t *mutex);
WRAPPER_ENTRY(lock, "pthread_mutex_lock", .for_loader = lock_in_loader);
WRAPPER_ENTRY(unlock, "pthread_mutex_unlock", .for_loader = unlock_in_loader);

/* The lock under which constructors and destructors run: the first that a dlopen takes. */
static pthread_mutex_t *loading_lock;

static int lock_in_loader(pthread_mutex_t *mutex) {
    struct thread *self = thread_at_full_level();
    int result = WRAPPED(lock, pthread_mutex_lock)(mutex);
    if (self->entering_loader && !loading_lock)
        loading_lock = mutex;
    if (mutex == loading_lock)
        ordering_log(self, EV_ACQUIRE, HIDDEN_LOADER);
    return result;
}

static int unlock_in_loader(pthread_mutex_t *mutex) {
    if (mutex == loading_lock)
        ordering_log(thread_at_full_level(), EV_RELEASE, HIDDEN_LOADER);
    return WRAPPED(unlock, pthread_mutex_unlock)(mutex);
}

static void wrap_flockfile(FILE *stream);
static int wrap_ftrylockfile(FILE *stream);
static void wrap_funlockfile(FILE *stream);
WRAPPER_ENTRY(flockfile, "flockfile", .for_program = wrap_flockfile);
WRAPPER_ENTRY(ftrylockfile, "ftrylockfile", .for_program = wrap_ftrylockfile);
WRAPPER_ENTRY(funlockfile, "funlockfile", .for_program = wrap_funlockfile);

static void wrap_flockfile(FILE *stream) {
    WRAPPED(flockfile, flockfile)(stream);
    ordering_log(thread_at_full_level(), EV_ACQUIRE, (uint64_t)stream);
}

static int wrap_ftrylockfile(FILE *stream) {
    int busy = WRAPPED(ftrylockfile, ftrylockfile)(stream);
    ordering_log(thread_at_full_level(), EV_ACQUIRE, busy ? 0 : (uint64_t)stream);
    return busy;
}

static void wrap_funlockfile(FILE *stream) {
    ordering_log(thread_at_full_level(), EV_RELEASE, (uint64_t)stream);
    WRAPPED(funlockfile, funlockfile)(stream);
}

/* A routine that fills a buffer, under libc's locks or through the kernel, so that its own stores
 * cannot be checked. `buffer` and `bytes` are expressions of the arguments a to d and of `result`.
 */
typedef uint64_t filling(uint64_t, uint64_t, uint64_t, uint64_t);
#define FILLS(id, buffer, bytes)                                                \
    static filling wrap_##id;                                                   \
    WRAPPER_ENTRY(id, #id, .for_program = wrap_##id);                           \
    static uint64_t wrap_##id(uint64_t a, uint64_t b, uint64_t c, uint64_t d) { \
        static struct site site;                                                \
        uint64_t result = ((filling *)wrapper_##id.function)(a, b, c, d);       \
        if (process.threaded && (buffer))                                       \
            filled(&site, wrap_##id, buffer, bytes);                            \
        return result;                                                          \
    }

#define RETURNS_STRING(id) FILLS(id, result, strlen((const char *)result) + 1)
#define RETURNS(id, type) FILLS(id, result, sizeof(type))
#define FILLS_ON_SUCCESS(id, buffer, type) FILLS(id, buffer, (int)result < 0 ? 0 : sizeof(type))

FILLS(fread, a, b *result)
FILLS(fread_unlocked, a, b *result)
FILLS(strftime, a, result ? result + 1 : 0)
FILLS(readlink, b, (long)result < 0 ? 0 : result)
FILLS(getrandom, a, (long)result < 0 ? 0 : result)
FILLS(getline, (long)result < 0 ? 0 : *(const uint64_t *)a, result + 1)
FILLS(getdelim, (long)result < 0 ? 0 : *(const uint64_t *)a, result + 1)
FILLS(strerror_r, result == b && c ? b : 0, strlen((const char *)b) + 1)
RETURNS_STRING(fgets)
RETURNS_STRING(fgets_unlocked)
RETURNS_STRING(__fgets_chk)
RETURNS_STRING(getcwd)
RETURNS_STRING(realpath)
RETURNS_STRING(asctime)
RETURNS_STRING(asctime_r)
RETURNS_STRING(ctime)
RETURNS_STRING(ctime_r)
RETURNS(gmtime, struct tm)
RETURNS(gmtime_r, struct tm)
RETURNS(localtime, struct tm)
RETURNS(localtime_r, struct tm)
FILLS_ON_SUCCESS(getrusage, b, struct rusage)
FILLS_ON_SUCCESS(stat, b, struct stat)
FILLS_ON_SUCCESS(lstat, b, struct stat)
FILLS_ON_SUCCESS(fstat, b, struct stat)
FILLS_ON_SUCCESS(pipe, a, int[2])

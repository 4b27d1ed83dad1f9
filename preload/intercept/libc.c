/* libc.c: the places where libc's own locks and streams matter to the program, at the full level.
 */
#include <stdio.h>

#include "intercept/intercept.h"
#include "shadow/shadow.h"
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

/* How much these write is known only afterwards. */
static size_t wrap_fread(void *buffer, size_t size, size_t count, FILE *stream);
static char *wrap_fgets(char *buffer, int size, FILE *stream);
WRAPPER_ENTRY(fread, "fread", .for_program = wrap_fread);
WRAPPER_ENTRY(fgets, "fgets", .for_program = wrap_fgets);

ALWAYS_INLINE void filled(struct site *site, void *wrapper, void *buffer, size_t bytes) {
    if (!site->pc)
        site_init(site, (uint64_t)wrapper, 0, ACCESS_WRITE);
    if (process.threaded)
        shadow_access_range(thread_at_full_level(), (uint64_t)buffer, bytes, site);
}

static size_t wrap_fread(void *buffer, size_t size, size_t count, FILE *stream) {
    static struct site site;
    count = WRAPPED(fread, fread)(buffer, size, count, stream);
    filled(&site, wrap_fread, buffer, size * count);
    return count;
}

static char *wrap_fgets(char *buffer, int size, FILE *stream) {
    static struct site site;
    char *line = WRAPPED(fgets, fgets)(buffer, size, stream);
    filled(&site, wrap_fgets, buffer, line && process.threaded ? strlen(line) + 1 : 0);
    return line;
}

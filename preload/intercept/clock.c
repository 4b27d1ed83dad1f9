/* clock.c: in a serial run, reads the clock by system call rather than in the vDSO, so that the
 * scheduler can give virtual time. */
#include <sys/time.h>

#include "intercept/filled.h"

static long answer(long result) {
    if (!system_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

/* `buffer` is the argument, a or b, that is filled with a `type`. */
#define READS_CLOCK(name, buffer, type)                                                \
    static long read_##name(long a, long b), wrap_##name(long a, long b);              \
    WRAPPER_ENTRY(name, #name, .for_program = wrap_##name, .for_libc = read_##name);   \
    static long read_##name(long a, long b) {                                          \
        return process.serial ? answer(SYS(name, a, b))                                \
                              : ((long (*)(long, long))wrapper_##name.function)(a, b); \
    }                                                                                  \
    static long wrap_##name(long a, long b) {                                          \
        static struct site site;                                                       \
        long result = read_##name(a, b);                                               \
        if (process.threaded && (buffer) && (int)result != -1)                         \
            filled(&site, wrap_##name, (uint64_t)(buffer), sizeof(type));              \
        return result;                                                                 \
    }

READS_CLOCK(clock_gettime, b, struct timespec)
READS_CLOCK(gettimeofday, a, struct timeval)
READS_CLOCK(time, a, time_t)

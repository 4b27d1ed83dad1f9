/* clock.c: in a serial run, reads the clock by system call rather than in the vDSO, so that the
 * scheduler can give virtual time. */
#include "intercept/intercept.h"

static long answer(long result) {
    if (!system_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

#define BY_SYSTEM_CALL(name)                                                        \
    static long wrap_##name(long first, long second) {                              \
        return answer(SYS(name, first, second));                                    \
    }                                                                               \
    WRAPPER_ENTRY(name, #name, .for_program = wrap_##name, .for_libc = wrap_##name, \
                  .serial_only = true);

BY_SYSTEM_CALL(clock_gettime)
BY_SYSTEM_CALL(gettimeofday)
BY_SYSTEM_CALL(time)

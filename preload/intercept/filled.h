/* filled.h: checks a buffer that libc or the kernel has filled for the program. */
#ifndef INTERCEPT_FILLED_H
#define INTERCEPT_FILLED_H

#include "intercept/intercept.h"
#include "shadow/shadow.h"

ALWAYS_INLINE void filled(struct site *site, void *wrapper, uint64_t buffer, size_t bytes) {
    if (!site->pc)
        site_init(site, (uint64_t)wrapper, 0, ACCESS_WRITE);
    shadow_access_range(thread_at_full_level(), buffer, bytes, site);
}

#endif

/* filled.h: checks memory that libc or the kernel has used for the program. */
#ifndef INTERCEPT_FILLED_H
#define INTERCEPT_FILLED_H

#include "intercept/intercept.h"
#include "shadow/shadow.h"

ALWAYS_INLINE void accessed(struct site *site, void *wrapper, uint64_t buffer, size_t bytes,
                            uint8_t flags) {
    if (!site->pc)
        site_init(site, (uint64_t)wrapper, 0, flags);
    shadow_access_range(thread_at_full_level(), buffer, bytes, site);
}

ALWAYS_INLINE void filled(struct site *site, void *wrapper, uint64_t buffer, size_t bytes) {
    accessed(site, wrapper, buffer, bytes, ACCESS_WRITE);
}

#endif

/* requests.c: logs each mark as its time and then itself. All marks of a key share one object, so
 * the stream keeps their order. A payload leaves the process only as a hash under a secret. */
#include "intercept/requests.h"

#include "intercept/intercept.h"
#include "runtime/siphash.h"

static _Atomic uint64_t sequence;

/* Whichever thread first draws a half decides it for all. */
static uint64_t keyed_hash(const void *bytes, size_t size) {
    static _Atomic uint64_t secret[2];
    for (unsigned half = 0; half < COUNT_OF(secret); half++) {
        while (UNLIKELY(!secret[half])) {
            uint64_t drawn = 0;
            long result = SYS(getrandom, &drawn, sizeof drawn);
            if (result < 0 && result != -EINTR)
                give_up("cannot draw a secret with which to hash payloads");
            atomic_compare_exchange_strong(&secret[half], &(uint64_t){0}, drawn);
        }
    }
    return siphash(secret[0], secret[1], bytes, size);
}

static uint64_t now(void) {
    if (process.serial)
        return process.serial->now;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec;
}

/* 0 stands for every key. */
static uint64_t number_of(const char *key) {
    return key ? keyed_hash(key, strlen(key)) | 1 : 0;
}

ALWAYS_INLINE void log_mark(struct thread *self, struct record mark, uint64_t detail,
                            const char *key) {
    log_event(self, EV_MARK_TIME, 0, 0, now(), detail);
    mark.size = key ? (uint16_t)MIN(strlen(key), MARK_KEY_MAX) : 0;
    log_record(self, &mark, key);
}

void mark_request(struct thread *self, uint32_t stack, enum unravel_annotation what, void *object,
                  uint64_t detail) {
    enum { MILLISECOND = 1000000 };
    struct unravel_request *request = object;
    const struct unravel_payload *payload = object;
    const char *key = detail ? (const char *)detail : "";
    struct record mark = {.stack = stack};
    if (what == UNRAVEL_USER_ACTION) {
        log_event(self, EV_USER_ACTION, 0, 0, number_of((const char *)detail), 0);
    } else if (what == UNRAVEL_MUTATION) {
        mark.kind = EV_MUTATION;
        mark.object = number_of(key);
        mark.arg = keyed_hash(payload->bytes, payload->size);
        log_mark(self, mark, MIN(payload->window_ms, INT64_MAX / MILLISECOND) * MILLISECOND, key);
    } else if (what == UNRAVEL_REQUEST_BEGIN) {
        mark.kind = EV_REQUEST_BEGIN;
        mark.object = request->key = number_of(key);
        mark.arg = request->sequence = ++sequence;
        log_mark(self, mark, 0, key);
    } else if (request->sequence) {
        mark.kind = what == UNRAVEL_REQUEST_WRITE ? EV_REQUEST_WRITE : EV_REQUEST_RESPONSE;
        mark.object = request->key;
        mark.arg = request->sequence;
        log_mark(self, mark, detail, NULL);
    }
}

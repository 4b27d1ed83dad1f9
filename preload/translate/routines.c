/* routines.c: checks what libc's string routines do to their caller's memory, by the bytes that
 * they are specified to touch: their code reads past the ends. It runs at a routine's entry, where
 * vector registers are free, so it may call libc's own versions natively. */
#include <limits.h>

#include "runtime/process.h"
#include "translate/hooks.h"
#include "translate/ordering.h"

static size_t (*measure)(const char *, size_t);
static size_t (*measure_wide)(const wchar_t *);

void routines_start(const struct module *libc) {
    measure = (size_t(*)(const char *, size_t))module_symbol(libc, "strnlen");
    measure_wide = (size_t(*)(const wchar_t *))module_symbol(libc, "wcslen");
}

/* Lengths are from the first and second argument, unless `first_skip` moves the former. */
struct extents {
    uint64_t first_read, second_read, first_written, first_skip;
};

/* With the terminator, if the bound reaches it. */
static uint64_t string_bytes(uint64_t string, uint64_t bound) {
    uint64_t length = measure((const char *)string, bound);
    return length + (length < bound);
}

static uint64_t whole_string(const struct hook *hook, uint64_t string) {
    return hook->wide ? (measure_wide((const wchar_t *)string) + 1) * sizeof(wchar_t)
                      : string_bytes(string, PTRDIFF_MAX);
}

/* Letters that differ only in case count as equal: a longer range, but still within both strings.
 */
static uint64_t compared_bytes(const uint8_t *first, const uint8_t *second, uint64_t bound) {
    enum { CASE_BIT = 0x20 };
    uint64_t count = 0;
    while (count < bound && first[count] && second[count] &&
           !((first[count] ^ second[count]) & ~CASE_BIT))
        count++;
    return count + (count < bound);
}

static uint64_t deciding_bytes(uint64_t first, uint64_t second, uint64_t bound) {
    uint64_t count = 0;
    for (; bound >= sizeof count; count += sizeof count) {
        count = MIN(count, bound - sizeof count);
        uint64_t differing =
            *(const uint64_t *)(first + count) ^ *(const uint64_t *)(second + count);
        if (differing)
            return count + (uint64_t)__builtin_ctzl(differing) / CHAR_BIT + 1;
        if (count + sizeof count == bound)
            return bound;
    }
    while (count < bound && *(const uint8_t *)(first + count) == *(const uint8_t *)(second + count))
        count++;
    return count + (count < bound);
}

static struct extents extents_of(const struct hook_site *site, uint64_t first, uint64_t second,
                                 uint64_t third) {
    const struct hook *hook = site->hook;
    uint64_t (*routine)(uint64_t, uint64_t, uint64_t) = (void *)site->read.pc;
    uint64_t bytes = hook->wide ? third * sizeof(wchar_t) : third;
    uint64_t found;
    switch (hook->routine) {
    case ROUTINE_COPY:
        return (struct extents){.second_read = bytes, .first_written = bytes};
    case ROUTINE_SET:
        return (struct extents){.first_written = bytes};
    case ROUTINE_COMPARE:
        /* Bytes past the first difference cannot change the result. A race on them is still a
         * fault, but only worth its cost while the routine is not hot. */
        bytes = site->read.exact_runs ? bytes : deciding_bytes(first, second, bytes);
        return (struct extents){.first_read = bytes, .second_read = bytes};
    case ROUTINE_FIND_BYTE:
        found = routine(first, second, third);
        return (struct extents){.first_read = found ? found - first + 1 : bytes};
    case ROUTINE_FIND_BYTE_BACKWARDS:
        found = routine(first, second, third) ?: first;
        return (struct extents){.first_read = first + bytes - found, .first_skip = found - first};
    case ROUTINE_FIND_CHARACTER:
        found = routine(first, second, third);
        return (struct extents){.first_read =
                                    found ? found - first + 1 : whole_string(hook, first)};
    case ROUTINE_SPAN:
        return (struct extents){routine(first, second, third) + 1, whole_string(hook, second), 0,
                                0};
    case ROUTINE_FIND_STRING:
        found = routine(first, second, third);
        bytes = whole_string(hook, second);
        return (struct extents){found ? found - first + bytes - 1 : whole_string(hook, first),
                                bytes, 0, 0};
    case ROUTINE_MEASURE:
        return (struct extents){.first_read = whole_string(hook, first)};
    case ROUTINE_MEASURE_BOUNDED:
        return (struct extents){.first_read = string_bytes(first, second)};
    case ROUTINE_COPY_STRING:
        bytes = whole_string(hook, second);
        return (struct extents){.second_read = bytes, .first_written = bytes};
    case ROUTINE_COPY_STRING_BOUNDED:
        return (struct extents){.second_read = string_bytes(second, third), .first_written = third};
    case ROUTINE_APPEND:
    case ROUTINE_APPEND_BOUNDED:
        third = hook->routine == ROUTINE_APPEND ? PTRDIFF_MAX : third;
        return (struct extents){.second_read = string_bytes(second, third),
                                .first_written = measure((const char *)second, third) + 1,
                                .first_skip = whole_string(hook, first) - 1};
    case ROUTINE_COMPARE_STRINGS:
    case ROUTINE_COMPARE_STRINGS_BOUNDED:
        bytes = compared_bytes((const uint8_t *)first, (const uint8_t *)second,
                               hook->routine == ROUTINE_COMPARE_STRINGS ? UINT64_MAX : third);
        return (struct extents){.first_read = bytes, .second_read = bytes};
    case ROUTINE_WRITE_ITEMS:
        return (struct extents){.first_read = second * third};
    default:
        return (struct extents){0};
    }
}

static void check(struct thread *self, const uint64_t *registers, struct hook_site *site) {
    struct extents extents = extents_of(site, registers[RDI], registers[RSI], registers[RDX]);
    uint64_t first = registers[RDI] + extents.first_skip;
    shadow_access_routine(self, first, extents.first_read, &site->read);
    shadow_access_routine(self, registers[RSI], extents.second_read, &site->read);
    shadow_access_routine(self, first, extents.first_written, &site->write);
}

/* A bad pointer is left for the routine itself to fault on. */
static __attribute__((noinline)) void
check_carefully(struct thread *self, const uint64_t *registers, struct hook_site *site) {
    UNLESS_FAULTING(self) check(self, registers, site);
}

void hooks_run(struct thread *self, const uint64_t *registers, struct hook_site *site) {
    enum routine routine = site->hook->routine;
    if (!process.threaded)
        return;
    /* Fetched together with the data, rather than one after the other. */
    __builtin_prefetch(cell_of(registers[RDI]));
    __builtin_prefetch(cell_of(registers[RSI]));
    if (routine <= ROUTINE_SET)
        check(self, registers, site);
    else if (routine == ROUTINE_ENTER_LOADER)
        self->entering_loader = true;
    else if (routine == ROUTINE_REQUEST)
        ordering_log(self, EV_RELEASE, HIDDEN_REQUESTS);
    else if (routine >= ROUTINE_REGISTER_EXIT_HANDLER)
        ordering_log(self, routine == ROUTINE_EXIT ? EV_ACQUIRE : EV_RELEASE, HIDDEN_EXIT_HANDLERS);
    else
        check_carefully(self, registers, site);
}

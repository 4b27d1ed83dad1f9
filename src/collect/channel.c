/* channel.c: creates and maps the channel, and works its futexes.
 * Invariant: nothing that a program could have overwritten is read here. */
#include "collect/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

struct channel *channel_create(GError **error) {
    /* The limit on files applies to this one too, and exceeding it would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct channel)) {
        fail(error, "cannot create the shared memory for events: ulimit -f is below %zu GiB",
             (sizeof(struct channel) >> 30) + 1);
        return NULL;
    }
    int descriptor = memfd_create("unravel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, because a mapping that shrank would fault. */
    if (descriptor < 0 || ftruncate(descriptor, sizeof(struct channel)) != 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
        fail_errno(error, "cannot create the shared memory for events");
        return NULL;
    }
    return channel_map(descriptor, error);
}

uint32_t channel_ring_count(void) {
    static uint32_t count;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (!count) {
        getrlimit(RLIMIT_AS, &limit);
        count = channel_rings_within(limit.rlim_cur);
    }
    return count;
}

struct channel *channel_map(int descriptor, GError **error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size != sizeof(struct channel)) {
        fail(error, "descriptor %d is not a channel from this version of libunravel.so",
             descriptor);
        return NULL;
    }
    size_t bytes = channel_bytes(channel_ring_count());
    struct channel *channel =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor, 0);
    if (channel == MAP_FAILED) {
        fail_errno(error, "cannot reserve %zu MiB of address space for events (see ulimit -v)",
                   bytes >> 20);
        return NULL;
    }
    madvise(channel, bytes, MADV_DONTDUMP);
    channel->magic = CHANNEL_MAGIC;
    channel->ring_count = channel_ring_count();
    channel->collector_pid = getpid();
    g_snprintf(channel->path, sizeof channel->path, "/proc/%d/fd/%d", getpid(), descriptor);
    return channel;
}

void futex_wake_all(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void channel_open(struct channel *channel, enum level level) {
    channel->level = level;
    channel_set_state(channel, CHANNEL_READY);
}

void channel_set_state(struct channel *channel, enum channel_state state) {
    atomic_store(&channel->state, state);
    futex_wake_all(&channel->state);
}

void channel_give_verdict(struct channel *channel, int status) {
    atomic_store(&channel->verdict, 1 + status);
    futex_wake_all(&channel->verdict);
}

void channel_nap(struct channel *channel, uint32_t bell, uint64_t nanoseconds) {
    struct timespec limit = {.tv_nsec = (long)nanoseconds};
    atomic_store(&channel->napping, 1);
    syscall(SYS_futex, &channel->doorbell, FUTEX_WAIT, bell, &limit, NULL, 0);
    atomic_store(&channel->napping, 0);
}

void channel_ring_doorbell(struct channel *channel) {
    atomic_fetch_add(&channel->doorbell, 1);
    futex_wake_all(&channel->doorbell);
}

/* Ways in which real programs wrap their atomics. DWARF never names a header of macros alone. */
#ifdef NO_SUCH_PLATFORM
#define fetch(variable, into) into = variable
#else
#define fetch(variable, into)                                  \
    do {                                                       \
        into = __atomic_load_n(&(variable), __ATOMIC_RELAXED); \
    } while (0)
#endif
#define publish_with(object, value, order) __atomic_store_n(object, value, order)
#define publish(object, value) publish_with(&(object), value, __ATOMIC_RELEASE)
#define PEEK(x) (*(volatile __typeof__(x) *)&(x))
#define IS_RUNNING __atomic_load_n(&word, __ATOMIC_ACQUIRE)
#define WHEN_READY(statement) \
    if (atomic_load(&ready))  \
    statement
#define BUMP(x) ((x) += 1)

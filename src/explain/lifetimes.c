/* lifetimes.c: memory that was used before it was ready, or after it was gone. */
#include "explain/cause.h"

enum { NEIGHBOURS = 3 };

/* Another thread's first store to what was read, made or still to come; or NULL. */
static struct story_step *next_write(const struct story *story, struct story_step *read) {
    for (struct story_step *step = read + 1; step < story_step(story, story->steps->len); step++)
        if (step->object == read->object && step_is_access(step) && step->kind != STEP_READ)
            return step->thread == read->thread ? NULL : step;
    return NULL;
}

static struct story_step *free_before(const struct story *story, struct story_step *use) {
    for (struct story_step *step = use; step-- > story_step(story, 0);)
        if (step_is_free(step) && use->object - step->object < step->size)
            return step;
    return NULL;
}

/* The read, not long before the step, that gave its thread a pointer into the block; or NULL. */
static struct story_step *pointer_for(const struct story_step *step,
                                      const struct story_step *free) {
    struct story_step *read = access_before(step), *found = NULL;
    for (int i = 0; read && i < LOOK_BACK && (!found || found->is_minor);
         i++, read = access_before(read))
        if (read->kind != STEP_WRITE && read->size == sizeof(void *) &&
            read->value - free->object < free->size)
            found = read;
    return found && !found->is_minor ? found : NULL;
}

/* The free, and the read that gave the step its pointer, in the order that they came. */
static void tell_free(struct teller *teller, const struct story_step *step,
                      struct story_step *free) {
    struct story_step *read = pointer_for(step, free);
    if (read && read < free)
        tell(teller, "%T read %N = %V %W. ", read, read, read, read);
    tell(teller, "%T freed %N %W. ", free, free, free);
    if (read && read > free)
        tell(teller, "%T still read %N = %V %W. ", read, read, read, read);
}

/* A block may also have been allocated again, so only a free that the run died in counts. */
static const char *tell_double_free(struct teller *teller) {
    struct story_step *again = teller->failure ? teller->failure->before : NULL;
    while (again && again->kind == STEP_SYSCALL)
        again = again->before;
    if (!again || !step_is_free(again) || !g_str_equal(again->where, teller->failure->where))
        return NULL;
    struct story_step *first = free_before(teller->story, again);
    if (!first || first->object != again->object)
        return NULL;
    tell_free(teller, again, first);
    tell(teller, "%T freed it again %W.", again, again);
    return "Double free";
}

static const char *tell_use_after_free(struct teller *teller) {
    enum { USES_TRIED = 64 };
    for (guint i = teller->story->taken, tried = 0; i-- > 0 && tried < USES_TRIED;) {
        struct story_step *use = story_step(teller->story, i);
        if (!use->has_value || !(use->is_freed || is_poison(use->value, use->size)))
            continue;
        tried++;
        struct story_step *free = free_before(teller->story, use);
        if (!free)
            continue;
        tell_free(teller, use, free);
        tell(teller, "%T then %s %N %W, which lies in that block.", use,
             use->kind == STEP_READ ? "read" : "wrote", use, use);
        return "Use after free";
    }
    return NULL;
}

static const char *tell_null_pointer(struct teller *teller) {
    struct story_step *crash = teller->failure, *read = access_before(crash);
    if (crash->kind != STEP_CRASH || crash->detail != SIGSEGV || !read || read->kind != STEP_READ ||
        read->value || read->size != sizeof(void *))
        return NULL;
    struct story_step *clear = read->last_write;
    if (!clear) {
        tell(teller, "%T read %N = %V %W, and then crashed. ", read, read, read, read);
        struct story_step *set = next_write(teller->story, read);
        if (set) {
            tell(teller, "%T had yet to set it %W.", set, set);
            return "Use before initialisation";
        }
        tell(teller, "No other thread had written it by then.");
        return "Null pointer";
    }
    if (clear->thread == read->thread)
        return NULL;
    tell_outdated_read(teller, read);
    struct story_step *timeout = timeout_before(clear), *free = clear->before;
    bool freed = free && step_is_free(free) && free->object == clear->value;
    if (timeout)
        tell(teller, "%T's wait on %N timed out %W. ", timeout, timeout, timeout);
    if (freed)
        tell(teller, "%T freed %N %W. ", free, free, free);
    tell(teller, "%T set %N to %A %W. %T then read that %W, and crashed.", clear, clear, clear,
         clear, read, read);
    return freed ? "Use after free" : "Use after it was cleared";
}

const char *tell_bad_pointer(struct teller *teller) {
    return tell_double_free(teller) ?: tell_use_after_free(teller)
           ?: teller->failure       ? tell_null_pointer(teller)
                                    : NULL;
}

/* A read beside this one, of another object that `writer` had changed; or NULL. */
static struct story_step *sibling_of(struct story_step *const *reads, int count, int index,
                                     uint32_t writer) {
    for (int i = MAX(index - NEIGHBOURS, 0); i < MIN(index + NEIGHBOURS + 1, count); i++)
        if (reads[i]->object != reads[index]->object && reads[i]->last_write &&
            reads[i]->last_write->thread == writer &&
            (!reads[index]->last_write || reads[i]->last_write > reads[index]->last_write))
            return reads[i];
    return NULL;
}

/* What the failing thread only read of late, the latest first. Returns how many. */
static int recent_reads(const struct story_step *failure, struct story_step **reads) {
    struct story_step *step = access_before(failure), *changes[LOOK_BACK];
    int count = 0, changed = 0;
    for (int i = 0; step && i < LOOK_BACK; i++, step = access_before(step)) {
        bool is_own = step->kind != STEP_READ || step->is_minor ||
                      (step->last_write && step->last_write->thread == step->thread);
        for (int j = 0; j < changed; j++)
            is_own |= changes[j]->object == step->object;
        if (is_own)
            changes[changed++] = step;
        else
            reads[count++] = step;
    }
    return count;
}

const char *tell_too_early(struct teller *teller) {
    struct story_step *reads[LOOK_BACK];
    int count = recent_reads(teller->failure, reads);
    for (int i = 0; i < count; i++) {
        struct story_step *read = reads[i], *late = next_write(teller->story, read);
        struct story_step *other = late ? sibling_of(reads, count, i, late->thread) : NULL;
        bool is_unset = !read->last_write && !read->value;
        if (other) {
            struct story_step *done = other->last_write;
            tell(teller, "%T had stored %N = %A %W, and had yet to change %N %W. ", done, done,
                 done, done, late, late);
            tell(teller, "%T saw the new %N %W with the old %N = %V %W.", other, other, other, read,
                 read, read);
            return is_unset ? "Use before initialisation" : "Half-done update";
        }
        if (late && is_unset && !late->number) {
            tell(teller, "%T read %N = %V %W, and then failed. %T had yet to set it %W.", read,
                 read, read, read, late, late);
            return "Use before initialisation";
        }
    }
    return NULL;
}

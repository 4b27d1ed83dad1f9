/* patterns.c: the orders of reads and writes that are known to go wrong.
 * Each pattern looks at one step and those linked to it, and tells nothing unless it fits. */
#include "explain/cause.h"
#include "symbols/statements.h"

/* Whether another thread changed the object since this one last touched it. */
static bool was_overtaken(const struct story_step *step) {
    return step->own_access && step->last_write && step->last_write > step->own_access;
}

/* Waiting is how a thread asks for things to change. A long way back counts as having waited. */
static bool waited_between(const struct story_step *from, const struct story_step *to) {
    for (int i = 0; i < 4 * LOOK_BACK && to->kind != STEP_WAIT; i++)
        if ((to = to->before) == from)
            return false;
    return true;
}

static bool is_same_line(const struct story_step *one, const struct story_step *other) {
    return g_str_equal(one->where, other->where);
}

/* The other thread's read of the same value, on which its own change rested; or NULL. */
static struct story_step *twin_of(const struct story_step *read, const struct story_step *change) {
    struct story_step *twin = change->own_access;
    if (twin && twin->own_access && !is_same_line(twin, read) && is_same_line(twin, change))
        twin = twin->own_access;
    return twin && twin->kind == STEP_READ && twin->value == read->value ? twin : NULL;
}

static const char *lost_update(struct teller *teller, struct story_step *write) {
    struct story_step *read = write->own_access, *lost = write->last_write;
    if (write->kind != STEP_WRITE || !was_overtaken(write) || read->kind != STEP_READ ||
        waited_between(read, write))
        return NULL;
    struct story_step *twin = twin_of(read, lost);
    bool checks = symbols_is_test(teller->story->describer.report->symbols, step_frame(read)) &&
                  !is_same_line(read, write);
    if (twin)
        tell(teller, "Both threads read %N = %V before either wrote. ", twin, read);
    else
        tell(teller, "%T read %N = %V %W. ", read, read, read, read);
    if (lost->after == write->after && checks)
        tell(teller, "So both passed the test at %s, and both stored %A: %T %W, then %T %W.",
             read->where, write, lost, lost, write, write);
    else
        tell(teller, "%T stored %A, then %T stored %A over it, so %T's update was lost.", lost,
             lost, write, write, lost);
    return checks ? "Check, then act" : "Lost update";
}

static bool may_be_failed_swap(const struct story_step *step) {
    return !*step_source(step) || g_regex_match_simple("compare|cmpxchg|cas", step_source(step),
                                                       G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static const char *check_then_act(struct teller *teller, struct story_step *act) {
    struct story_step *load = act->kind == STEP_ATOMIC ? act : act->own_access;
    if (act->kind == STEP_READ || !load || load->kind == STEP_WRITE || !is_same_line(load, act) ||
        !was_overtaken(load))
        return NULL;
    struct story_step *check = load->own_access, *change = load->last_write;
    if (check->kind != STEP_READ || check->value == load->value || is_same_line(check, act) ||
        waited_between(check, act) || (!step_modifies(act) && may_be_failed_swap(act)))
        return NULL;
    struct story_step *twin = twin_of(check, change);
    load->is_key = true;
    if (twin)
        tell(teller, "Both threads read %N = %V at %s before either acted on it. ", twin, check,
             check->where);
    else
        tell(teller, "%T read %N = %V %W. ", check, check, check, check);
    tell(teller, "%T changed it to %A %W. %T went ahead on the old value, and %s %A %W.", change,
         change, change, act, step_modifies(act) ? "changed it to" : "also stored", act, act);
    return "Check, then act";
}

static const char *aba(struct teller *teller, struct story_step *swap) {
    struct story_step *read = swap->own_access, *back = swap->last_write;
    if (swap->kind != STEP_ATOMIC || !step_modifies(swap) || !was_overtaken(swap) ||
        step_modifies(read) || read->value != swap->value || back->value == read->value ||
        !may_be_failed_swap(swap))
        return NULL;
    struct story_step *away = back;
    while (away->last_write && away->last_write > read)
        away = away->last_write;
    tell(teller, "%T read %N = %V %W. %T changed it to %A %W, and %T later put %A back %W. ", read,
         read, read, read, away, away, away, back, back, back);
    tell(teller, "%T's atomic update saw no difference, and stored %A %W", swap, swap, swap);
    struct story_step *source = access_before(swap);
    if (source != read && source->kind == STEP_READ && source->value == swap->after &&
        source < back)
        tell(teller, ", which it had read from %N before that %W", source, source);
    tell(teller, ".");
    return "ABA";
}

/* The thread's recent access to another object, which held the value that it now stores. */
static struct story_step *origin_of(const struct story_step *write) {
    struct story_step *origin = write->before;
    for (int i = 0; origin && i < LOOK_BACK; i++, origin = origin->before)
        if (origin->has_after && origin->object != write->object && origin->after == write->after)
            return origin;
    return NULL;
}

static const char *stale_write(struct teller *teller, struct story_step *write) {
    struct story_step *newer = write->last_write;
    if (!step_modifies(write) || !write->has_after || !newer || newer->thread == write->thread ||
        newer->after == write->after)
        return NULL;
    struct story_step *old = origin_of(write), *fresh = origin_of(newer);
    if (!old || !fresh || old->object != fresh->object || fresh < old)
        return NULL;
    tell(teller, "%T had %N = %A %W. %T then had the newer %A %W and stored it in %N %W. ", old,
         old, old, old, fresh, fresh, fresh, newer, newer);
    tell(teller, "%T stored its older %A over that %W.", write, write, write);
    return "Stale write";
}

bool tell_outdated_read(struct teller *teller, struct story_step *step) {
    struct story_step *read = access_before(step);
    for (int i = 0; read && i < LOOK_BACK; i++, read = access_before(read)) {
        struct story_step *change = read->kind == STEP_READ ? change_since(read, step) : NULL;
        if (change) {
            tell(teller, "%T read %N = %V %W, but %T changed it to %A %W before %T was done. ",
                 read, read, read, read, change, change, change, read);
            return true;
        }
    }
    return false;
}

static const char *tell_false_wakeup(struct teller *teller) {
    struct story_step *read = access_before(teller->failure), *wake = read;
    struct story_step *check = read ? read->own_access : NULL;
    if (!check || read->kind != STEP_READ || check->kind != STEP_READ ||
        check->value != read->value)
        return NULL;
    while (wake != check && wake->kind != STEP_WAKE)
        wake = wake->before;
    if (wake == check)
        return NULL;
    tell(teller, "%T read %N = %V %W and waited %W. ", check, check, check, check, wake->before);
    struct story_step *undone = read->last_write;
    if (was_overtaken(read) && undone->last_write && undone->last_write > check)
        tell(teller, "%T changed it to %A %W, but %T changed it back %W before %T ran again. ",
             undone->last_write, undone->last_write, undone->last_write, undone, undone, read);
    tell(teller, "%T %s %W and went on, though %N was %V %W.", wake,
         wake->wake == WAKE_SPURIOUS  ? "woke with no signal, as POSIX allows"
         : wake->wake == WAKE_TIMEOUT ? "timed out"
                                      : "woke",
         wake, read, read, read);
    return "Condition not checked again";
}

static const char *tell_changed_value(struct teller *teller) {
    struct story_step *read = access_before(teller->failure);
    if (!read || read->kind != STEP_READ || !was_overtaken(read) ||
        read->own_access->kind != STEP_READ || read->own_access->value == read->value)
        return tell_outdated_read(teller, teller->failure) ? "Outdated read" : NULL;
    struct story_step *first = read->own_access, *change = read->last_write;
    if (first->last_write)
        first->last_write->is_key = true;
    tell(teller, "%T read %N = %V %W. %T changed it to %A %W, so the second read %W disagreed ",
         first, first, first, first, change, change, change, read);
    tell(teller, "with the first.");
    return "Inconsistent reads";
}

static const char *tell_missed_store(struct teller *teller) {
    for (guint i = teller->story->taken; i-- > 0;) {
        struct story_step *load = story_step(teller->story, i), *store = load->last_write;
        if (!step_is_stale(load))
            continue;
        struct story_step *flag = access_before(load);
        if (flag && flag->last_write && store && flag->last_write > store &&
            flag->last_write->thread == store->thread)
            tell(teller, "%T stored %N = %A %W and then %N = %A %W. %T saw the second %W, yet ",
                 store, store, store, store, flag->last_write, flag->last_write, flag->last_write,
                 flag, flag);
        else if (store)
            tell(teller, "%T stored %N = %A %W. %T ", store, store, store, store, load);
        else
            tell(teller, "%T ", load);
        bool is_tso = teller->story->memory_model == MEMORY_TSO;
        tell(teller, "read %N = %V %W, an older value. %s", load, load, load,
             is_tso ? "The store was still in its processor's store buffer."
                    : "The memory orders in use allow that.");
        return is_tso ? "Stale load" : "Stale atomic load";
    }
    return NULL;
}

static const char *try_patterns(struct teller *teller, struct story_step *step) {
    if (!step->has_after)
        return NULL;
    return aba(teller, step) ?: lost_update(teller, step) ?: check_then_act(teller, step)
                             ?: stale_write(teller, step);
}

/* The latest step that fits, among those whose object the failing line names, if so asked. */
static const char *search(struct teller *teller, bool named) {
    const char *title = NULL;
    for (guint i = teller->story->taken; !title && i-- > 0;) {
        struct story_step *step = story_step(teller->story, i);
        g_autofree char *stem =
            named && step->has_after ? g_strndup(step->name, strcspn(step->name, "[.+#")) : NULL;
        if (!stem || strstr(step_source(teller->failure), stem))
            title = try_patterns(teller, step);
    }
    return title;
}

const char *tell_bad_order_on(struct teller *teller, uint64_t object) {
    const char *title = NULL;
    for (guint i = teller->story->taken; !title && i-- > 0;)
        if (story_step(teller->story, i)->object == object)
            title = try_patterns(teller, story_step(teller->story, i));
    return title;
}

const char *tell_bad_order(struct teller *teller) {
    const char *title = tell_missed_store(teller) ?: tell_bad_pointer(teller);
    if (title || !teller->failure)
        return title ?: search(teller, false);
    return tell_false_wakeup(teller) ?: search(teller, true) ?: search(teller, false)
           ?: tell_too_early(teller) ?: tell_changed_value(teller);
}

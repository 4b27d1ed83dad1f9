/* words.c: puts one step into words. */
#include <inttypes.h>

#include "explain/story.h"

const struct symbol_frame *step_frame(const struct story_step *step) {
    return step->stack ? report_stack_focus(step->stack) : NULL;
}

const char *step_source(const struct story_step *step) {
    return step->stack && step->stack->source ? step->stack->source : "";
}

static char *access_text(const struct story_step *step) {
    if (step->number && step_is_stale(step))
        return g_strdup_printf("read %s = %s (stale)", step->name, step->value_text ?: "?");
    if (step->detail & STEP_FENCE)
        return g_strdup("fence");
    const char *verb = step_is_free(step)                           ? "free"
                       : step->kind == STEP_ATOMIC && !step->number ? "update"
                                                                    : step_kind_name(step->kind);
    const char *value = step->kind == STEP_READ ? step->value_text : step->after_text;
    if (!step->number || !value)
        return g_strdup_printf("%s %s", verb, step->name);
    if (step->kind == STEP_ATOMIC)
        return g_strdup_printf("atomic %s: %s → %s", step->name, step->value_text, value);
    return g_strdup_printf("%s %s = %s", verb, step->name, value);
}

static char *mark_text(const struct story_step *mark) {
    switch (mark->flags) {
    case EV_REQUEST_BEGIN:
        return g_strdup_printf("\"%s\" request %" PRIu64 " begins", mark->name, mark->detail);
    case EV_REQUEST_RESPONSE:
        return g_strdup_printf("request %" PRIu64 " is answered", mark->detail);
    case EV_REQUEST_WRITE:
        return g_strdup_printf("request %" PRIu64 " writes", mark->detail);
    case EV_MUTATION:
        return g_strdup_printf("\"%s\" mutation %" PRIu64, mark->name, mark->detail);
    default:
        return g_strdup("user action");
    }
}

static char *system_call_text(const struct story_step *step) {
    const struct report_stack *stack = step->stack;
    const char *function =
        stack && stack->in_libc ? stack->frames[stack->in_libc - 1]->function : NULL;
    return g_strdup_printf("%s%s%s", function ? "call " : "system call", function ?: "",
                           step->wake == WAKE_TIMEOUT ? ": timed out" : "");
}

char *step_label_text(const struct story_step *step) {
    if (step->label.part)
        return g_strdup_printf("%" PRIu64 ".%" PRIu64, step->label.step, step->label.part);
    return step->label.step ? g_strdup_printf("%" PRIu64, step->label.step) : g_strdup("");
}

char *step_text(const struct story *story, const struct story_step *step) {
    if (step->kind == STEP_MARK)
        return mark_text(step);
    if (step->kind == STEP_SYSCALL)
        return system_call_text(step);
    const char *verb = step_kind_name(step->kind);
    const char *late = step->wake == WAKE_TIMEOUT   ? ": timed out"
                       : step->wake == WAKE_GIVE_UP ? ": busy"
                                                    : "";
    if (!step->name)
        return g_strconcat(verb, step->kind == STEP_SLEEP ? "" : late, NULL);
    switch (step->kind) {
    case STEP_READ ... STEP_ATOMIC:
        return access_text(step);
    case STEP_EXIT:
        return g_strdup_printf("exit with code %d", (int)step->detail);
    case STEP_CRASH:
        return g_strdup_printf("crash: %s", g_strsignal((int)step->detail));
    case STEP_JOIN:
    case STEP_CANCEL:
        return g_strdup_printf("%s %s%s", verb, story_thread(story, (uint32_t)step->object)->label,
                               late);
    case STEP_LOCK:
        return g_strdup_printf("%s%slock %s%s", step->flags & SYNC_TRY ? "try to " : "",
                               step->flags & SYNC_READER ? "read-" : "", step->name, late);
    case STEP_FUTEX:
    case STEP_WAIT:
        return g_strdup_printf("wait on %s%s", step->name, late);
    case STEP_WAKE:
        return g_strdup_printf("%s %s",
                               *late                         ? "time out on"
                               : step->wake == WAKE_SPURIOUS ? "wake spuriously from"
                                                             : "wake from",
                               step->name);
    case STEP_SIGNAL:
        return g_strdup_printf("%s %s%s", step->detail ? "broadcast" : verb, step->name,
                               step->number && !step->waiters ? " (no waiter)" : "");
    default:
        return g_strdup_printf("%s %s%s", verb, step->name, late);
    }
}

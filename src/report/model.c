/* model.c: the memory of a report, and the questions that several of its writers ask. */
#include "report/model.h"

#include <jansson.h>
#include <string.h>

void *report_keep(struct report *report, void *memory) {
    g_ptr_array_add(report->memory, memory);
    return memory;
}

const char *report_printf(struct report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return report_keep(report, text);
}

const struct symbol_frame *report_stack_focus(const struct report_stack *stack) {
    return stack->count ? stack->frames[stack->focus] : NULL;
}

const char *report_short_path(const struct report *report, const char *path) {
    return g_str_has_prefix(path, report->folder) ? path + strlen(report->folder) : path;
}

unsigned report_error_count(const struct report *report) {
    return report->errors + (report->strict ? report->notes : 0);
}

void report_free(struct report *report) {
    if (!report)
        return;
    g_ptr_array_unref(report->findings);
    g_ptr_array_unref(report->unobserved);
    g_ptr_array_unref(report->remarks);
    g_ptr_array_unref(report->memory);
    symbols_free(report->symbols);
    json_decref(report->run);
    g_free(report->folder);
    g_free(report);
}

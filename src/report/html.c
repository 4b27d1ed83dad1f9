/* html.c: a report as one page that needs no other file. The page draws the JSON report. */
#include "report/writers.h"

#include "export/timeline.h"
#include "lab/page.h"

enum { LINES_AROUND = 2 };

/* Adds the lines around each event's own, by file and number. */
static void add_excerpt(const struct report *report, json_t *sources,
                        const struct symbol_frame *frame) {
    const GPtrArray *lines =
        frame && frame->file ? symbols_source_lines(report->symbols, frame->file) : NULL;
    if (!lines)
        return;
    g_autofree char *file = g_utf8_make_valid(frame->file, -1);
    if (!json_object_get(sources, file))
        json_object_set_new(sources, file, json_object());
    for (uint32_t line = MAX(frame->line, LINES_AROUND + 1) - LINES_AROUND;
         line <= MIN(frame->line + LINES_AROUND, lines->len); line++) {
        g_autofree char *number = g_strdup_printf("%u", line);
        json_object_set_new(json_object_get(sources, file), number,
                            json_text(lines->pdata[line - 1]));
    }
}

json_t *report_as_page_data(const struct report *report) {
    json_t *root = report_as_json(report), *sources = json_object();
    for (guint i = 0; i < report->findings->len; i++) {
        const struct report_finding *finding = report->findings->pdata[i];
        for (unsigned j = 0; j < finding->event_count; j++)
            add_excerpt(report, sources, report_stack_focus(finding->events[j].stack));
    }
    json_object_set_new(root, "excerpts", sources);
    return root;
}

char *report_as_html(const struct report *report) {
    json_auto_t *root = report_as_page_data(report);
    if (report->run)
        json_object_update(root, report->run);
    /* Naming the timeline's locks adds to the report's memory, and changes nothing in it. */
    if (report->timeline)
        json_object_set_new(root, "timeline",
                            timeline_as_json(report->timeline, (struct report *)report));
    return page_render(PAGE_REPORT, root);
}

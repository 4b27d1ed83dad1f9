/* write.c: picks a report's format and puts it on a stream, in one write where it can. */
#include "report/writers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

bool report_format_parse(const char *name, enum report_format *format, GError **error) {
    static const char *const names[] = {[REPORT_TEXT] = "text",
                                        [REPORT_JSON] = "json",
                                        [REPORT_SARIF] = "sarif",
                                        [REPORT_HTML] = "html"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = (enum report_format)i;
            return true;
        }
    }
    g_set_error(error, UNRAVEL_ERROR, 0, "unknown format \"%s\": choose text, json, sarif or html",
                name);
    return false;
}

bool report_wants_colour(FILE *out) {
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(fileno(out)) && !(refusal && *refusal) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static char *render(const struct report *report, enum report_format format, FILE *out) {
    if (format == REPORT_TEXT)
        return report_as_text(report, report_wants_colour(out));
    if (format == REPORT_HTML)
        return report_as_html(report);
    json_auto_t *root = format == REPORT_JSON ? report_as_json(report) : report_as_sarif(report);
    /* ASCII, so that it is inert on a terminal too. */
    g_autofree char *json = json_dumps(root, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    return json ? g_strconcat(json, "\n", NULL) : NULL;
}

bool report_write(const struct report *report, enum report_format format, FILE *out,
                  GError **error) {
    g_autofree char *text = render(report, format, out);
    if (text && fputs(text, out) != EOF && fflush(out) == 0)
        return true;
    set_errno_error(error);
    return false;
}

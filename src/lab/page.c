/* page.c: joins the files in page/, which are embedded at build time, into a document.
 * Invariant: the user's text is only ever in the JSON, where no byte can end the element, and the
 * page's policy lets no script run but ours. */
#include "lab/page.h"

#include <glib.h>

#define EMBED(name, file)                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"src/lab/page/" file "\"\n" \
            ".byte 0\n.popsection");                                               \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_css, "page.css");
EMBED(views_js, "views.js");
EMBED(timeline_js, "timeline.js");
EMBED(report_js, "report.js");
EMBED(lab_js, "lab.js");

static char *digest_of(const char *text) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

char *page_render(enum page page, const json_t *data) {
    g_autofree char *script =
        g_strconcat(views_js, timeline_js, page == PAGE_LAB ? lab_js : report_js, NULL);
    g_autofree char *script_digest = digest_of(script), *style_digest = digest_of(page_css);
    g_autofree char *json = json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII);
    g_auto(GStrv) pieces = g_strsplit(json, "<", -1);
    g_autofree char *inert = g_strjoinv("\\u003c", pieces);
    return g_strdup_printf(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; connect-src '%s'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>unravel %s</title>\n<style>%s</style>\n"
        "<body>\n<noscript>This page needs JavaScript.</noscript>\n"
        "<script type=\"application/json\" id=\"data\">%s</script>\n<script>%s</script>\n</html>\n",
        script_digest, style_digest, page == PAGE_LAB ? "self" : "none",
        page == PAGE_LAB ? "lab" : "report", page_css, inert, script);
}

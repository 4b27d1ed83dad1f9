/* text_file.c: reads a text file as an editor on any system may have saved it. */
#include "report/filter.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

enum { FILE_MEGABYTES_LIMIT = 256 };

/* Not g_file_get_contents(), which would follow /dev/zero to the end of memory. */
static int read_bounded(const char *path, GString *bytes) {
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    char block[BUFSIZ];
    int problem = 0;
    while (!problem && !feof(file)) {
        g_string_append_len(bytes, block, (gssize)fread(block, 1, sizeof block, file));
        problem = ferror(file) ? errno : bytes->len >> 20 >= FILE_MEGABYTES_LIMIT ? EFBIG : 0;
    }
    fclose(file);
    return problem;
}

char *text_file_read(const char *path, GError **error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    int problem = read_bounded(path, bytes);
    if (problem) {
        g_set_error(error, UNRAVEL_ERROR, 0, "%s: %s", path, g_strerror(problem));
        return NULL;
    }
    char *text = NULL;
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff"))
        text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, NULL, NULL);
    else if (strlen(bytes->str) == bytes->len)
        text = g_strdup(bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0));
    if (!text)
        g_set_error(error, UNRAVEL_ERROR, 0, "%s: not a text file; save it as UTF-8", path);
    return text;
}

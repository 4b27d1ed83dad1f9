/* export.h: a trace in the formats of other people's tools. */
#ifndef EXPORT_EXPORT_H
#define EXPORT_EXPORT_H

#include <stdio.h>

#include "trace/reader.h"

/* Each fails as trace_read() does. The caller checks `out` for errors. */
bool export_perfetto(const char *path, const char *const *symbol_folders, FILE *out,
                     struct trace_summary *summary, GError **error);
bool export_std(const char *path, FILE *out, struct trace_summary *summary, GError **error);

#endif

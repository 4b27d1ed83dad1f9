/* file.h: compresses chunks into a trace file, which may be a bounded window on the run. */
#ifndef TRACE_FILE_H
#define TRACE_FILE_H

#include "trace/event.h"

enum { CHUNK_RAW_LARGE = 1 << 16 }; /* so large a chunk gains little from those before it */

struct trace_file;

/* Takes over the descriptor, and writes the header. `max_size` is 0 or in bytes. */
struct trace_file *trace_file_new(int descriptor, enum level level, uint64_t max_size);
/* In a window, every chunk must end its series. */
void trace_file_add(struct trace_file *file, const void *raw, size_t size, bool ends_series);

/* The errno of the first thing that failed, after which nothing is written. Any thread may ask. */
int trace_file_failure(const struct trace_file *file);

/* Writes the end marker, frees the file, and returns its failure. */
int trace_file_close(struct trace_file *file);

#endif

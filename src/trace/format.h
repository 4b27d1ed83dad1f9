/* format.h: the framing of a trace file, which docs/formats.md describes. All is little-endian. */
#ifndef TRACE_FORMAT_H
#define TRACE_FORMAT_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#define TRACE_MAGIC "\x89unravel"

enum {
    TRACE_VERSION = 1,
    CHUNK_RAW_BITS = 19,
    CHUNK_RAW_MAX = 1 << CHUNK_RAW_BITS,
    CHUNK_STREAKS_MAX = 1 << 22, /* the sum of their lengths, which bounds a reader's work */
    CHUNK_STORED_MAX = CHUNK_RAW_MAX + CHUNK_RAW_MAX / 64
};

struct trace_header {
    char magic[8];
    uint16_t version;
    uint16_t level; /* enum level */
    uint32_t checksum;
};

/* `size` bytes of a zstd frame follow, which hold whole events. The chunks of one frame are a
 * series, which decodes without any other. A chunk of size 0 ends the trace. */
struct chunk_header {
    uint32_t size;
    uint32_t number; /* from 0 */
    uint32_t checksum;
};

static inline uint32_t trace_header_checksum(const struct trace_header *header) {
    return XXH32(header, offsetof(struct trace_header, checksum), 0);
}

static inline uint32_t chunk_checksum(const struct chunk_header *header, const void *frame) {
    return XXH32(frame, header->size, header->number);
}

#endif

/* writer.c: encodes chunks in the caller's thread, and compresses and writes them in its own.
 * Invariant: the file is always a prefix of a whole trace, so it can be read at any moment. */
#include "trace/writer.h"

#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "trace/codec.h"

enum {
    COMPRESSION_LEVEL = 3,
    FLUSH_MICROSECONDS = 200 * 1000,
    BACKLOG_BEFORE_WAITING = 4 << 20,
    BACKLOG_BEFORE_DROPPING = 32 << 20
};

#define TOO_SLOW "the disk did not keep up"

struct trace_writer {
    /* The caller's. */
    struct encoder encoder;
    int64_t chunk_began;
    bool may_drop, dropping;
    GThreadPool *thread; /* of one, so chunks are written in order */

    /* The writing thread's. */
    int descriptor;
    uint32_t chunk_count;
    ZSTD_CCtx *compressor;
    struct {
        struct chunk_header header;
        uint8_t frame[CHUNK_STORED_MAX];
    } chunk;
    _Atomic int failure; /* the errno of the first write that failed; nothing follows it */

    GMutex lock;
    GCond progress;
    size_t backlog; /* bytes encoded but not written */
};

_Static_assert(ZSTD_COMPRESSBOUND(CHUNK_RAW_MAX) <= CHUNK_STORED_MAX, "any chunk fits");

static void write_all(struct trace_writer *writer, const void *bytes, size_t size) {
    for (size_t done = 0; done < size && !writer->failure;) {
        ssize_t written = write(writer->descriptor, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            writer->failure = errno;
    }
}

static void write_chunk(struct trace_writer *writer, uint32_t size) {
    struct chunk_header *header = &writer->chunk.header;
    *header = (struct chunk_header){.size = size, .number = writer->chunk_count++};
    header->checksum = chunk_checksum(header, writer->chunk.frame);
    write_all(writer, &writer->chunk, sizeof *header + size);
}

static void compress_and_write(void *data, void *context) {
    struct trace_writer *writer = context;
    g_autoptr(GBytes) raw = data;
    size_t raw_size;
    const void *bytes = g_bytes_get_data(raw, &raw_size);
    size_t size = ZSTD_compressCCtx(writer->compressor, writer->chunk.frame, CHUNK_STORED_MAX,
                                    bytes, raw_size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        writer->failure = ENOMEM;
    else
        write_chunk(writer, size);
    g_mutex_lock(&writer->lock);
    writer->backlog -= raw_size;
    g_cond_signal(&writer->progress);
    g_mutex_unlock(&writer->lock);
}

struct trace_writer *trace_writer_new(int descriptor, enum level level, GError **error) {
    struct trace_writer *writer = g_new0(struct trace_writer, 1);
    writer->descriptor = descriptor;
    writer->may_drop = level == LEVEL_SYNC;
    struct trace_header header = {.version = TRACE_VERSION, .level = level};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    header.checksum = trace_header_checksum(&header);
    write_all(writer, &header, sizeof header);
    if (writer->failure)
        fail(error, "%s", g_strerror(writer->failure));
    else
        writer->thread = g_thread_pool_new(compress_and_write, writer, 1, true, error);
    if (!writer->thread) {
        close(descriptor);
        g_free(writer);
        return NULL;
    }
    writer->compressor = ZSTD_createCCtx();
    return writer;
}

/* Returns the backlog. */
static size_t submit_chunk(struct trace_writer *writer, size_t wait_for_backlog) {
    struct encoder *encoder = &writer->encoder;
    g_mutex_lock(&writer->lock);
    if (encoder->size > 0) {
        writer->backlog += encoder->size;
        g_thread_pool_push(writer->thread, g_bytes_new(encoder->bytes, encoder->size), NULL);
        encoder_reset(encoder);
    }
    while (writer->backlog > wait_for_backlog)
        g_cond_wait(&writer->progress, &writer->lock);
    size_t backlog = writer->backlog;
    g_mutex_unlock(&writer->lock);
    return backlog;
}

static void end_chunk(struct trace_writer *writer) {
    size_t backlog = submit_chunk(writer, writer->may_drop ? SIZE_MAX : BACKLOG_BEFORE_WAITING);
    if (backlog > BACKLOG_BEFORE_DROPPING) {
        static const char text[] = "The trace stops before the run did: " TOO_SLOW ".";
        struct event event = {.kind = EV_UNOBSERVED, .size = sizeof text - 1, .text = text};
        encoder_add(&writer->encoder, &event, 1);
        submit_chunk(writer, SIZE_MAX);
        writer->dropping = true;
    }
}

static void consume(void *context, const struct event *events, size_t count) {
    struct trace_writer *writer = context;
    for (size_t done = 0; done < count && !writer->dropping && !writer->failure;) {
        if (writer->encoder.size == 0)
            writer->chunk_began = g_get_monotonic_time();
        done += encoder_add(&writer->encoder, events + done, count - done);
        if (done < count)
            end_chunk(writer);
    }
}

struct event_sink trace_writer_sink(struct trace_writer *writer) {
    return (struct event_sink){consume, writer};
}

void trace_writer_tick(struct trace_writer *writer) {
    if (writer->encoder.size > 0 &&
        g_get_monotonic_time() - writer->chunk_began >= FLUSH_MICROSECONDS)
        end_chunk(writer);
}

void trace_writer_flush(struct trace_writer *writer) {
    submit_chunk(writer, 0);
}

bool trace_writer_close(struct trace_writer *writer, GError **error) {
    trace_writer_flush(writer);
    g_thread_pool_free(writer->thread, false, true);
    write_chunk(writer, 0);
    if (close(writer->descriptor) != 0 && !writer->failure)
        writer->failure = errno;
    bool whole = !writer->failure && !writer->dropping;
    if (!whole)
        fail(error, "%s", writer->failure ? g_strerror(writer->failure) : TOO_SLOW);
    ZSTD_freeCCtx(writer->compressor);
    g_free(writer);
    return whole;
}

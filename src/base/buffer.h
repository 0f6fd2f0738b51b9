/* Bytes being written: kept in memory, or handed to a drain as they pile up. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

/* A zeroed buffer is empty and grows in memory. */
struct buffer {
    char *data;
    size_t size, capacity;
    void (*drain)(void *context, const char *data, size_t size);
    void *drain_context;
    uint64_t drained;
};

void buffer_deinit(struct buffer *buffer);
void buffer_make_room(struct buffer *buffer, size_t wanted);
/* Hands the content to the drain, if there is one. */
void buffer_flush(struct buffer *buffer);
/* The content with a NUL after it, valid until the next write. */
const char *buffer_string(struct buffer *buffer);
/* The same for the caller to free. Leaves the buffer empty. */
char *buffer_release(struct buffer *buffer);

static inline uint64_t buffer_written(const struct buffer *buffer)
{
    return buffer->drained + buffer->size;
}

/* Room for `wanted` bytes. The caller fills some and adds their number to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t wanted)
{
    if (UNLIKELY(buffer->capacity - buffer->size <= wanted))
        buffer_make_room(buffer, wanted);
    return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (!size)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_repeated(struct buffer *buffer, char byte, size_t count)
{
    memset(buffer_reserve(buffer, count), byte, count);
    buffer->size += count;
}

/* Right-aligned in `width` columns, and far quicker than printf. */
void buffer_add_decimal(struct buffer *buffer, uint64_t value, size_t width);
void buffer_add_hex(struct buffer *buffer, uint64_t value, size_t width);
void buffer_add_uleb128(struct buffer *buffer, uint64_t value);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Formats the enclosing function's own `format, ...`. */
#define BUFFER_ADD_VARIADIC(buffer, format)                                                        \
    do {                                                                                           \
        va_list variadic;                                                                          \
        va_start(variadic, format);                                                                \
        buffer_vprintf(buffer, format, variadic);                                                  \
        va_end(variadic);                                                                          \
    } while (0)

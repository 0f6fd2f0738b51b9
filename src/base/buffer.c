#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

enum { FIRST_CAPACITY = 64, DRAINED_CAPACITY = 128 * 1024, USUAL_FORMATTED_SIZE = 128 };

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_flush(struct buffer *buffer)
{
    if (!buffer->drain || !buffer->size)
        return;
    buffer->drain(buffer->drain_context, buffer->data, buffer->size);
    buffer->drained += buffer->size;
    buffer->size = 0;
}

void buffer_make_room(struct buffer *buffer, size_t wanted)
{
    buffer_flush(buffer);
    if (buffer->capacity - buffer->size > wanted)
        return;
    size_t least = buffer->drain ? DRAINED_CAPACITY : FIRST_CAPACITY;
    size_t needed = wanted < SIZE_MAX - buffer->size ? buffer->size + wanted + 1 : SIZE_MAX;
    buffer->capacity = MAX(MAX(least, buffer->capacity * 2), needed);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

const char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}

char *buffer_release(struct buffer *buffer)
{
    buffer_string(buffer);
    char *text = buffer->data;
    *buffer = (struct buffer){0};
    return text;
}

/* Makes room for `count` digits after their padding, and returns the place after the last. */
static inline char *add_digit_places(struct buffer *buffer, size_t count, size_t width)
{
    enum { USUAL_WIDTH = 16 };
    size_t size = MAX(count, width);
    char *start = buffer_reserve(buffer, size + USUAL_WIDTH);
    memset(start, ' ', USUAL_WIDTH);
    if (UNLIKELY(width > USUAL_WIDTH))
        memset(start, ' ', width);
    buffer->size += size;
    return start + size;
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value, size_t width)
{
    size_t count = 1;
    for (uint64_t limit = 10; count < 20 && value >= limit; limit *= 10)
        count++;
    for (char *place = add_digit_places(buffer, count, width); count--; value /= 10)
        *--place = (char)('0' + value % 10);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value, size_t width)
{
    size_t count = (67 - __builtin_clzll(value | 1)) / 4;
    for (char *place = add_digit_places(buffer, count, width); count--; value /= 16)
        *--place = "0123456789abcdef"[value % 16];
}

void buffer_add_uleb128(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(buffer, (char)(value | 0x80));
    buffer_add_char(buffer, (char)value);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *place = buffer_reserve(buffer, USUAL_FORMATTED_SIZE);
    size_t room = buffer->capacity - buffer->size;
    int length = vsnprintf(place, room, format, arguments);
    if (length >= 0 && (size_t)length >= room)
        length = vsnprintf(buffer_reserve(buffer, length), (size_t)length + 1, format, again);
    va_end(again);
    if (length > 0)
        buffer->size += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    BUFFER_ADD_VARIADIC(buffer, format);
}

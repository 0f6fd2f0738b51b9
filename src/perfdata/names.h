/*
 * The names that a recording carries with it; docs/dev/formats.md has the layout. They travel
 * in records of type RECORD_HEADER_EVENT_TYPE, which perf skips, each before the first sample that
 * needs it. They have no time: decode them as they come.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/containers/vec.h"
#include "base/error.h"
#include "model/cpu_time.h"
#include "model/jit_code.h"
#include "model/stall.h"
#include "perfdata/format.h"
#include "perfdata/memory_entry.h"

#define NAMES_RECORD_TYPE RECORD_HEADER_EVENT_TYPE
#define NAMES_VERSION 1

/*
 * Frames that are no machine code have made-up addresses in the user part of a call chain:
 * SYNTHETIC_BASE | function << 24 | line. Function 0 holds the markers. They are never return
 * addresses and never a sample's ip. An MMAP2 at SYNTHETIC_BASE is there for perf alone.
 */
#define SYNTHETIC_BASE UINT64_C(0x1000000000000000)
#define SYNTHETIC_SIZE (UINT64_C(1) << 56)
#define SYNTHETIC_LINE_LIMIT (UINT32_C(1) << 24)
#define ADDRESS_TRUNCATED (SYNTHETIC_BASE + 0x18)
#define ADDRESS_GAP (SYNTHETIC_BASE + 0x28)
#define ADDRESS_NO_CPU (SYNTHETIC_BASE + 0x38)
#define ADDRESS_GREENLET (SYNTHETIC_BASE + 0x48)
/* The address ADDRESS_FIRST_RUN + N stands for the return addresses of run N. */
#define ADDRESS_FIRST_RUN (SYNTHETIC_BASE + 0x100)
#define MOST_RUNS (1U << 16)
#define LONGEST_RUN 32
#define RUN_NAME_FOR_PERF "[interpreter main]"

static inline bool address_is_synthetic(uint64_t address)
{
    return address - SYNTHETIC_BASE < SYNTHETIC_SIZE;
}

static inline uint64_t synthetic_address(uint32_t function, uint32_t line)
{
    return SYNTHETIC_BASE + (uint64_t)function * SYNTHETIC_LINE_LIMIT +
           (line < SYNTHETIC_LINE_LIMIT ? line : 0);
}

static inline uint32_t synthetic_function(uint64_t address)
{
    return (address - SYNTHETIC_BASE) / SYNTHETIC_LINE_LIMIT;
}

static inline uint32_t synthetic_line(uint64_t address)
{
    return address % SYNTHETIC_LINE_LIMIT;
}

/* Something mapped, described just as its MMAP or MMAP2 records describe it. */
struct embedded_binary {
    uint32_t number; /* counts from 0 in each file */
    int32_t pid;     /* of a process that maps it, which tells JIT memory apart; -1 in the kernel */
    const char *path;
    uint8_t build_id[PERFDATA_BUILD_ID_SIZE];
    uint8_t build_id_size;
    uint32_t major, minor; /* these three are 0 where there is a build id */
    uint64_t inode;
    bool in_kernel;
    /* The user with whose rights the recorder read its files. Zeroes if it is root or unknown. */
    uint32_t uid, gid, group_count;
    const uint32_t *groups;
};

/* The members are those of struct binary_function in symbols/binary.h. */
struct embedded_function {
    uint32_t binary; /* the number of one that came before */
    uint64_t offset, size, address;
    const char *name;
    bool size_is_assumed;
    const char *unit;
};

struct embedded_python_function {
    uint32_t number; /* counts from 1 in each file */
    const char *name, *file;
    uint32_t first_line;
    const char *import_name; /* of the file; empty or NULL if its path must tell */
};

/* Return addresses that many chains share, leaf first. */
struct embedded_run {
    uint32_t number; /* counts from 0 in each file */
    uint32_t count;
    uint64_t addresses[LONGEST_RUN];
};

/* A frame that needs no mapping. */
struct embedded_place {
    uint32_t binary_plus_one; /* 0 for a made-up address */
    uint64_t offset;          /* as for a function, or that address */
};

#define LONGEST_STALL_STACK 2048

struct embedded_stall {
    int32_t pid, tid;
    struct stall_times times;
    const struct embedded_place *frames; /* leaf first; at least one */
    uint32_t depth;
};

/* What a visitor is handed lasts only for that call. With no `binary`, it gets JIT code alone. */
struct names_visitor {
    void (*binary)(void *context, const struct embedded_binary *binary);
    void (*function)(void *context, const struct embedded_function *function);
    void (*python_function)(void *context, const struct embedded_python_function *function);
    void (*run)(void *context, const struct embedded_run *run);
    /* An early copy of a feature section, for a file whose recorder did not get to write them. */
    void (*feature)(void *context, unsigned feature, const void *data, size_t size);
    /* From the start of the file until now, so each replaces the one before. */
    void (*cpu_time)(void *context, uint64_t event, const struct cpu_time *time);
    /* A thread's name in Python. It replaces any earlier one, and is empty for none. */
    void (*thread)(void *context, int32_t tid, const char *name);
    /* False if it is damaged. May be NULL. */
    bool (*memory)(void *context, const struct memory_entry *entry);
    void (*stall)(void *context, const struct embedded_stall *stall);
    void (*jit_code)(void *context, uint32_t binary, const struct jit_code *code);
    void *context;
};

/* One for each file. Zero it. It vouches that numbers come in order and refer to what has come. */
struct names_decoder {
    struct names_visitor visitor; /* set it before decoding */
    uint32_t binary_count, python_function_count, run_count;
    struct buffer feature;
    u64_vec numbers;
};

void names_decoder_deinit(struct names_decoder *decoder);
/* `body` follows the record's header. False for the records of this type that perf once wrote. */
bool names_record_is_ours(const void *body, size_t size);
/* Fails on damage, and on a version that is too new. The samples can still be read. */
struct error *names_decode(struct names_decoder *decoder, const void *body, size_t size) MUST_CHECK;

/* Gathers entries into whole records, header included. Zero it and set `out`. */
struct names_encoder {
    struct buffer *out;
    struct buffer body, entry;
    uint64_t time_offset; /* from the times that are handed in to those of the events' clock */
};

/* A time of 0 stands for before all else, on any clock. */
static inline uint64_t time_in_file(const struct names_encoder *encoder, uint64_t time)
{
    return time ? time + encoder->time_offset : 0;
}

void names_encoder_deinit(struct names_encoder *encoder);
void names_add_binary(struct names_encoder *encoder, const struct embedded_binary *binary);
void names_add_function(struct names_encoder *encoder, const struct embedded_function *function);
void names_add_python_function(struct names_encoder *encoder,
                               const struct embedded_python_function *function);
void names_add_run(struct names_encoder *encoder, const struct embedded_run *run);
void names_add_feature(struct names_encoder *encoder, unsigned feature, const void *data,
                       size_t size);
void names_add_cpu_time(struct names_encoder *encoder, uint32_t event, const struct cpu_time *time);
void names_add_thread(struct names_encoder *encoder, int32_t tid, const char *name);
void names_add_memory(struct names_encoder *encoder, const struct memory_entry *memory);
void names_add_stall(struct names_encoder *encoder, const struct embedded_stall *stall);
void names_add_jit_code(struct names_encoder *encoder, uint32_t binary,
                        const struct jit_code *code);
/* Ends the record under way, if there is one. */
void names_flush(struct names_encoder *encoder);

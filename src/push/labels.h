/* The labels that every profile of one `push` carries. */
#pragma once

#include "base/codec/json_writer.h"
#include "base/containers/vec.h"
#include "base/error.h"

#define LABEL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

struct series_label {
    char *name, *value;
};

typedef VEC(struct series_label) label_set;

/* `pairs` are the user's KEY=VALUE. Refuses what the server would refuse. */
struct error *label_set_init(label_set *labels, const char *service, const string_vec *pairs)
    MUST_CHECK;
void label_set_deinit(label_set *labels);
bool label_set_has(const label_set *labels, const char *name);

/* The labels that corecut finds itself. An empty one is left out, and the user's own wins. */
struct found_labels {
    const char *profile_name, *host;
    const char *delta; /* "false" keeps the server from subtracting each profile from the next */
    unsigned slot;     /* keeps apart the series of pushes that run side by side */
};

/* A name cut to what a label can hold. The caller frees it. */
char *label_value_of(const char *name);
void labels_write(struct json_writer *json, const label_set *labels, struct found_labels found);

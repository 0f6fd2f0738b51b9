/* Finds, makes and locks the folder of a queue. */
#pragma once

#include "push/queue.h"

struct queue_folder {
    char *path;
    int fd, lock_fd;
    unsigned slot; /* from 1, or 0 for a folder that the user named */
};

struct error *queue_folder_open(struct queue_folder *folder, const struct queue_options *options)
    MUST_CHECK;
void queue_folder_deinit(struct queue_folder *folder);

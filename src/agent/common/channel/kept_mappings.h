/*
 * Copies of the mapping messages that a process has sent. A forked child sends them again, since
 * asking /proc for each library's path would cost it more than many samples do. The copies lie
 * one after another, and are addressed by offset. Only the thread that reports mappings uses them.
 */
#pragma once

#include "agent/common/channel/writer.h"

/* In place of an offset, once there is no more room. */
#define NOT_KEPT UINT32_MAX

/* Fills in the device and inode of the mapping's path, or zeroes if there is no such file. */
void mapping_identify_file(struct mapping_message *mapping);

/* Returns the offset of the copy's end. */
uint32_t kept_mappings_put(uint32_t offset, const struct mapping_message *mapping, size_t size);
/* False if one was not kept, its path now leads elsewhere, or the channel is full. */
bool kept_mappings_send(struct channel_writer *writer, uint32_t offset, uint32_t end);

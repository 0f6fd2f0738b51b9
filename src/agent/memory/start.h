/* Starts the sampling of memory, in a process that has its channel and its identity. */
#pragma once

void memory_start(void);
/* Takes the hooks out of a running process. Call it where Python's allocators may be called. */
void memory_leave(void);
/* Before another start: drops the blocks that the last recording sampled. */
void memory_forget(void);

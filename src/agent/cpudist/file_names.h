/* Gives a source file the same name in every process, however it was reached. */
#pragma once

/* Once for each start of the interpreter. */
void file_names_prepare(void);
/* `path` has room for LEDGER_LONGEST_TEXT bytes. One thread at a time. */
void file_names_settle(char *path);

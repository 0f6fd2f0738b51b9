/* The members of the kernel's types that are read. CO-RE finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/host.h"

#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode {
    unsigned long i_ino;
    long long i_size;
};

struct file {
    struct inode *f_inode;
};

struct mm_struct {
    unsigned long start_code, start_stack;
    struct file *exe_file;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct sched_entity {
    uint64_t exec_start, sum_exec_runtime;
};

struct task_struct {
    unsigned int flags, on_cpu;
    int pid;
    struct mm_struct *mm;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    unsigned long nivcsw;
    uint64_t start_time, self_exec_id;
    unsigned long sas_ss_sp, sas_ss_size;
    struct robust_list_head *robust_list;
    struct sched_entity se;
    struct thread_struct thread;
};

struct hw_perf_event {
    struct task_struct *target;
    uint64_t sample_period;
};

struct perf_event {
    struct hw_perf_event hw;
};

struct perf_sample_data {
    uint64_t sample_flags, time;
};

struct bpf_perf_event_data_kern {
    struct perf_sample_data *data;
    struct perf_event *event;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* Enters Go, and releases records: on the next call, or from a thread of its own if none comes. */
#include "runtime.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "_cgo_export.h"

enum {
    COLLECT_DELAY_MICROSECONDS = 5000, /* a busy program collects for itself well within this */
    MOST_ROUNDS = 16                   /* other threads could keep releasing for ever */
};

static gt_record *dropped; /* a lock-free stack */
static int64_t owners_released;
static bool collector_due;
static sem_t collector_wakeup;
static pthread_mutex_t collector_busy = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static gt_record *new_record(void) {
    gt_record *record = malloc(sizeof *record);
    if (record) *record = (gt_record){.refs = 1, .runtime = &gt_runtime_v1};
    return record;
}

static void finish(gt_record *record) {
    if (record->release) {
        record->release(record->context);
        __atomic_add_fetch(&owners_released, 1, __ATOMIC_RELAXED);
    }
    free(record);
}

static bool any_dropped(void) { return __atomic_load_n(&dropped, __ATOMIC_SEQ_CST) != NULL; }

/* Owners get their memory back only after Go has returned, since they may wait for the GIL or call us. */
static gt_err enter_go(gt_call *call) {
    gt_record *list = any_dropped() ? __atomic_exchange_n(&dropped, NULL, __ATOMIC_ACQUIRE) : NULL;
    call->dropped = list;
    call->result_count = 0;
    gt_err error = gotensorDispatch(call);
    for (gt_record *next; list; list = next) {
        next = list->next;
        finish(list);
    }
    return error;
}

static void release_slot(uint64_t slot) {
    gt_call drop = {.dropped = &(gt_record){.slot = slot}};
    gotensorDispatch(&drop);
}

static void collect(void) {
    while (!gt_runtime_v1.dead && any_dropped()) {
        gt_call nothing;
        nothing.operation = NULL;
        enter_go(&nothing);
    }
}

static void finish_now(gt_record *record) {
    if (record->slot && !gt_runtime_v1.dead) {
        release_slot(record->slot);
        collect(); /* Go may have let go of an owner's record in turn */
    }
    finish(record);
}

void gt_release_now(gt_record *record) {
    if (__atomic_sub_fetch(&record->refs, 1, __ATOMIC_ACQ_REL) == 0) finish_now(record);
}

static void retire(gt_record *record, bool at_once) {
    if (at_once && (!record->slot || record->holds_buffers || gt_runtime_v1.dead)) {
        finish_now(record);
        return;
    }
    if (gt_runtime_v1.dead) return; /* nothing is left to collect it */
    record->next = __atomic_load_n(&dropped, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&dropped, &record->next, record, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED)) {
    }
    if (!__atomic_load_n(&collector_due, __ATOMIC_SEQ_CST) &&
        !__atomic_exchange_n(&collector_due, true, __ATOMIC_SEQ_CST)) {
        sem_post(&collector_wakeup);
    }
}

static void *run_collector(void *unused) {
    for (;;) {
        if (sem_wait(&collector_wakeup) != 0) continue;
        usleep(COLLECT_DELAY_MICROSECONDS);
        __atomic_store_n(&collector_due, false, __ATOMIC_SEQ_CST);
        pthread_mutex_lock(&collector_busy);
        collect();
        pthread_mutex_unlock(&collector_busy);
    }
    return unused;
}

static gt_err fail(gt_call *call, gt_err error, const char *message) {
    snprintf(call->message, sizeof call->message, "%s: %s", call->operation, message);
    call->result_count = 0;
    return error;
}

/* Gives each array that Go returned its count on a record. */
static gt_err attach_records(gt_call *call) {
    bool complete = true;
    for (gt_result *result = call->results; result < call->results + call->result_count; result++) {
        if (result->kind != GT_KIND_ARRAY) continue;
        if (result->shared_record) {
            gt_retain(result->array.record = (gt_record *)result->shared_record);
        } else if ((result->array.record = new_record())) {
            result->array.record->slot = result->new_slot;
            result->array.record->holds_buffers = result->holds_buffers;
        } else {
            release_slot(result->new_slot);
            result->kind = GT_KIND_NONE;
            complete = false;
        }
    }
    if (complete) return GT_ERR_NONE;
    gt_release_results(call, 0);
    return fail(call, GT_ERR_MEMORY, "out of host memory");
}

/* Carries out every release so far, and counts the owners that have ever had their memory back. */
static int64_t collect_for(const gt_call *call) {
    /* The lock is for what the collector has already taken. It may be waiting for the caller's GIL. */
    if (call->mode != GT_MODE_NEVER_WAIT) pthread_mutex_lock(&collector_busy);
    collect();
    if (call->mode != GT_MODE_NEVER_WAIT) pthread_mutex_unlock(&collector_busy);
    return __atomic_load_n(&owners_released, __ATOMIC_RELAXED);
}

static gt_err call_go(gt_call *call) {
    if (gt_runtime_v1.dead) {
        return fail(call, GT_ERR_FORK,
                    "gotensor cannot run in a child of the process that loaded it; "
                    "exec or spawn the child instead");
    }
    bool settles = call->mode == GT_MODE_SETTLE;
    int64_t released = settles ? collect_for(call) : __atomic_load_n(&owners_released, __ATOMIC_RELAXED);
    /* An owner that gets its array back may free it, or drop an export of ours, so the call may go further.
     */
    for (int round = 1;; round++) {
        gt_err error = enter_go(call);
        if (error == GT_ERR_MEMORY || (settles && error == GT_ERR_NONE)) {
            int64_t before = released;
            released = collect_for(call);
            if (released != before && round < MOST_ROUNDS) continue;
        }
        return error == GT_ERR_NONE ? attach_records(call) : error;
    }
}

uintptr_t gt_call_allocate(gt_allocator allocator, size_t size, gt_device device, uintptr_t stream) {
    return (uintptr_t)allocator.allocate(allocator.context, size, device, (gt_stream)stream);
}

void gt_call_deallocate(gt_allocator allocator, uintptr_t data, size_t size, gt_device device) {
    allocator.deallocate(allocator.context, (void *)data, size, device);
}

gt_runtime gt_runtime_v1 = {
    .call = call_go,
    .new_record = new_record,
    .retire = retire,
    .to_dlpack = gt_export_dlpack,
};

static void mark_dead(void) { gt_runtime_v1.dead = true; }

__attribute__((constructor)) static void start(void) {
    pthread_atfork(NULL, NULL, mark_dead);
    sem_init(&collector_wakeup, 0, 0);
    /* The collector inherits this mask, so that it takes none of the program's signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t collector;
    if (pthread_create(&collector, NULL, run_collector, NULL) == 0) pthread_detach(collector);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

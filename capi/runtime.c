/* Makes calls into Go, and releases the records that nothing refers to any more.
 *
 * A record's last count may be dropped where almost nothing is safe: on another library's thread, under its
 * locks, at exit, or in a forked child. So the record is only pushed on a queue. The next call into Go
 * empties the queue on its way, and if no call comes, a collector thread does. Releasing a record takes two
 * steps: Go releases its ticket, and then, once Go has returned, its owner gets the memory back.
 */
#include "runtime.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "_cgo_export.h"

enum {
    /* How long the collector leaves the queue alone. A busy program empties it well within this, for free. */
    COLLECT_DELAY_MICROSECONDS = 5000,
    /* The most times that call_go runs one operation, since other threads could keep releasing for ever. */
    MOST_ROUNDS = 16
};

static gt_record *dropped;      /* the queue: a lock-free stack, which is only ever emptied whole */
static int64_t owners_released; /* how many release functions have run; only a change in it matters */
static bool collector_due;      /* the collector has been woken, so further drops need no system call */
static sem_t collector_wakeup;
/* Held while the queue is being emptied, so that taking it waits for releases that are under way. It is
 * recursive because an owner's release function may call this library. */
static pthread_mutex_t collector_busy = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The record that was released last, or NULL. A call usually releases one and makes one. */
static gt_record *spare_record;

static gt_record *new_record(void) {
    gt_record *record = __atomic_exchange_n(&spare_record, NULL, __ATOMIC_ACQUIRE);
    if (!record) record = malloc(sizeof *record);
    if (record) *record = (gt_record){.refs = 1, .runtime = &gt_runtime_v1};
    return record;
}

/* The second step of a release, for a record whose ticket is gone. */
static void return_to_owner(gt_record *record) {
    if (record->release) {
        record->release(record->context);
        __atomic_add_fetch(&owners_released, 1, __ATOMIC_RELAXED);
    }
    gt_record *displaced = __atomic_exchange_n(&spare_record, record, __ATOMIC_ACQ_REL);
    if (displaced) free(displaced);
}

static bool any_dropped(void) { return __atomic_load_n(&dropped, __ATOMIC_SEQ_CST) != NULL; }

static gt_err dispatch(gt_call *call, gt_record *released_first) {
    gt_admit_thread();
    call->dropped = released_first;
    call->operation_length = call->operation ? strlen(call->operation) : 0;
    call->result_count = 0;
    return gotensorDispatch(call);
}

/* Runs a call, and releases what was in the queue. Owners get their memory back only after Go has returned,
 * since they may wait for the GIL or call us. */
static gt_err enter_go(gt_call *call) {
    gt_record *list = any_dropped() ? __atomic_exchange_n(&dropped, NULL, __ATOMIC_ACQUIRE) : NULL;
    gt_err error = dispatch(call, list);
    for (gt_record *next; list; list = next) {
        next = list->next;
        return_to_owner(list);
    }
    return error;
}

static void release_ticket(uint64_t ticket) {
    gt_call nothing;
    nothing.operation = NULL;
    (void)dispatch(&nothing, &(gt_record){.ticket = ticket});
}

/* Empties the queue. It loops because one release can queue another: a Go storage that borrowed its memory
 * drops its count on the owner's record, and an owner may in turn drop an export of ours. */
static void collect(void) {
    while (!gt_runtime_v1.dead && any_dropped()) {
        gt_call nothing;
        nothing.operation = NULL;
        (void)enter_go(&nothing);
    }
}

static void release_without_queueing(gt_record *record) {
    if (record->ticket && !gt_runtime_v1.dead) {
        release_ticket(record->ticket);
        collect();
    }
    return_to_owner(record);
}

void gt_release_now(gt_record *record) {
    if (__atomic_sub_fetch(&record->refs, 1, __ATOMIC_ACQ_REL) == 0) release_without_queueing(record);
}

static void retire(gt_record *record, bool at_once) {
    /* Even at_once, a ticket usually waits for the next call, which saves an entry into Go for each Tensor.
     */
    if (at_once && (!record->ticket || record->holds_buffers || gt_runtime_v1.dead)) {
        release_without_queueing(record);
        return;
    }
    if (gt_runtime_v1.dead) return; /* leaked, since the collector did not survive the fork */
    record->next = __atomic_load_n(&dropped, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&dropped, &record->next, record, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED)) {
    }
    if (!__atomic_load_n(&collector_due, __ATOMIC_SEQ_CST) &&
        !__atomic_exchange_n(&collector_due, true, __ATOMIC_SEQ_CST)) {
        sem_post(&collector_wakeup);
    }
}

void *gt_run_collector(void *unused) {
    for (;;) {
        if (sem_wait(&collector_wakeup) != 0) continue;
        usleep(COLLECT_DELAY_MICROSECONDS);
        /* Cleared before the queue is read, so that a record that just misses this round wakes the next. */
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

/* Gives each array that Go returned a count on a record: on an argument's, or on a new one for its ticket. */
static gt_err attach_records(gt_call *call) {
    bool complete = true;
    for (gt_result *result = call->results; result < call->results + call->result_count; result++) {
        if (result->kind != GT_KIND_ARRAY) continue;
        if (result->shared_record) {
            gt_retain(result->array.record = (gt_record *)result->shared_record);
        } else if ((result->array.record = new_record())) {
            result->array.record->ticket = result->new_ticket;
            result->array.record->holds_buffers = result->holds_buffers;
        } else {
            release_ticket(result->new_ticket);
            result->kind = GT_KIND_NONE;
            complete = false;
        }
    }
    if (complete) return GT_ERR_NONE;
    gt_release_results(call, 0);
    return fail(call, GT_ERR_MEMORY, "out of host memory");
}

/* Empties the queue, waits for the collector if the call's mode allows, and gives owners_released. */
static int64_t finish_releases(const gt_call *call) {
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
    if (!gt_start()) return fail(call, GT_ERR_MEMORY, GT_NO_ROOM_TO_START);
    bool after_releases = call->mode == GT_MODE_AFTER_RELEASES;
    int64_t released =
        after_releases ? finish_releases(call) : __atomic_load_n(&owners_released, __ATOMIC_RELAXED);
    /* An owner that gets its array back may free it, or drop an export of ours. If any did while the
     * operation ran, one that found no memory may now succeed, and one that counts or frees memory has more
     * to do. */
    for (int round = 1;; round++) {
        gt_err error = enter_go(call);
        if (error == GT_ERR_MEMORY || (after_releases && error == GT_ERR_NONE)) {
            int64_t before = released;
            released = finish_releases(call);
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

__attribute__((constructor)) static void prepare(void) {
    pthread_atfork(NULL, NULL, mark_dead);
    sem_init(&collector_wakeup, 0, 0);
}

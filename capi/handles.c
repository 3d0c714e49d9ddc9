#include "handles.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sized.h"

/* A key, since Go's runtime would make a __thread buffer static, and there is little room for those in a
 * library that is loaded late. */
static pthread_key_t message_key;

__attribute__((constructor)) static void create_message_key(void) { pthread_key_create(&message_key, free); }

const char *gt_last_error(void) {
    const char *message = pthread_getspecific(message_key);
    return message ? message : "";
}

gt_err gt_fail(gt_err error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *message;
    if (vasprintf(&message, format, args) < 0) message = NULL;
    va_end(args);
    free(pthread_getspecific(message_key));
    pthread_setspecific(message_key, message);
    return error;
}

typedef struct {
    int64_t pins; /* the table holds one */
    bool scattered;
    gt_array array;
} object;

typedef struct {
    object *held;
    uint32_t generation, next_free;
} entry;

/* A handle is an entry's generation above its index. Entry 0 is never used, so NULL is never valid. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static entry *table;
static uint32_t table_size, first_free;

static bool grow_table(void) {
    uint32_t size = table_size ? 2 * table_size : 64;
    entry *grown = size > table_size ? realloc(table, size * sizeof *table) : NULL;
    if (!grown) return false;
    for (uint32_t index = table_size; index < size; index++) {
        grown[index] = (entry){.generation = 1, .next_free = first_free};
        first_free = index;
    }
    table = grown;
    table_size = size;
    return true;
}

/* Takes over the array's count, unless it gives NULL. */
static void *new_handle(const gt_array *array, bool scattered) {
    object *made = malloc(offsetof(object, array) + gt_array_bytes(array));
    if (!made) return NULL;
    made->pins = 1;
    made->scattered = scattered;
    memcpy((char *)made + offsetof(object, array), array, gt_array_bytes(array));
    uintptr_t handle = 0;
    pthread_mutex_lock(&table_lock);
    if (first_free || grow_table()) {
        entry *place = &table[first_free];
        handle = (uintptr_t)place->generation << 32 | first_free;
        place->held = made;
        first_free = place->next_free;
    }
    pthread_mutex_unlock(&table_lock);
    if (!handle) free(made);
    return (void *)handle;
}

/* Gives the caller a pin: a new one, or the table's own if the handle is to be removed. */
static gt_err look_up(const gt_array **array, const void *handle, bool scattered, bool remove) {
    if (gt_runtime_v1.dead) return gt_fail(GT_ERR_FORK, "gotensor's handles do not survive fork");
    uint32_t index = (uint32_t)(uintptr_t)handle, generation = (uintptr_t)handle >> 32;
    pthread_mutex_lock(&table_lock);
    object *found = index < table_size && table[index].generation == generation ? table[index].held : NULL;
    if (found && found->scattered != scattered) found = NULL;
    if (found && remove) {
        table[index] = (entry){.generation = generation + 1, .next_free = first_free};
        first_free = index;
    } else if (found) {
        __atomic_add_fetch(&found->pins, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&table_lock);
    if (!found) {
        return gt_fail(GT_ERR_HANDLE, "the %s handle is %s", scattered ? "gt_scattered" : "gt_tensor",
                       handle ? "deleted, or was never one" : "NULL");
    }
    *array = &found->array;
    return GT_ERR_NONE;
}

gt_err gt_pin(const gt_array **array, const void *handle, bool scattered) {
    return look_up(array, handle, scattered, false);
}

void gt_unpin(const gt_array *array) {
    object *pinned = (object *)((char *)array - offsetof(object, array));
    if (__atomic_sub_fetch(&pinned->pins, 1, __ATOMIC_ACQ_REL) > 0) return;
    gt_record *record = array->record;
    free(pinned);
    gt_release_now(record);
}

gt_err gt_delete_handle(const void *handle, bool scattered) {
    const gt_array *array;
    GT_TRY(look_up(&array, handle, scattered, true));
    gt_unpin(array);
    return GT_ERR_NONE;
}

/* Fills in the caller's outputs: all of them, or none. */
static gt_err deliver(gt_call *call, const gt_outputs *outputs) {
    void *handles[GT_MAX_RESULTS] = {0};
    for (int i = 0; i < outputs->count; i++) {
        if (call->results[i].kind != GT_KIND_ARRAY) continue;
        if ((handles[i] = new_handle(&call->results[i].array, outputs->scattered))) continue;
        gt_release_results(call, i);
        while (i--) (void)gt_delete_handle(handles[i], outputs->scattered);
        return gt_fail(GT_ERR_MEMORY, "%s: out of host memory", call->operation);
    }
    gt_release_results(call, outputs->count);
    for (int i = 0; i < outputs->count; i++) {
        if (handles[i]) {
            memcpy(outputs->places[i], &handles[i], sizeof handles[i]);
        } else {
            *(int64_t *)outputs->places[i] = call->results[i].integer;
        }
    }
    return GT_ERR_NONE;
}

/* Appends the arguments that are present to the call's, with their handles pinned. */
static gt_err append_pinned(gt_call *call, gt_value *pinned, const gt_value *args, size_t count) {
    for (const gt_value *arg = args; arg < args + count; arg++) {
        if (arg->name && arg->kind == GT_KIND_NONE) continue;
        const gt_array *array = arg->pointer;
        if (arg->kind == GT_KIND_ARRAY) GT_TRY(gt_pin(&array, arg->pointer, arg->integer));
        pinned[call->arg_count] = *arg;
        pinned[call->arg_count++].pointer = array;
    }
    return GT_ERR_NONE;
}

gt_err gt_run(const char *operation, gt_outputs outputs, const gt_options *options, const gt_value *args,
              size_t count) {
    READ_EITHER(gt_options, given, options);
    if (given.out && outputs.count == 1 && !outputs.places[0]) outputs.count = 0;
    for (int i = 0; i < outputs.count; i++) {
        if (!outputs.places[i]) return gt_fail(GT_ERR_VALUE, "%s: the place for a result is NULL", operation);
    }
    if (given.allocator && !(given.allocator->allocate && given.allocator->deallocate)) {
        return gt_fail(GT_ERR_VALUE, "%s: the allocator needs both of its functions", operation);
    }
    const gt_value common[] = {
        named("stream", OPTIONAL(given.stream, INT((uintptr_t)given.stream))),
        named("allocator", OPTIONAL(given.allocator, POINTER(given.allocator))),
        named("out", OPTIONAL(given.out, TENSOR(given.out))),
    };
    gt_value *pinned = malloc(count * sizeof *args + sizeof common);
    if (!pinned) return gt_fail(GT_ERR_MEMORY, "%s: out of host memory", operation);

    gt_call call;
    call.mode = outputs.mode;
    call.operation = operation;
    call.args = pinned;
    call.arg_count = 0;
    gt_err error = append_pinned(&call, pinned, args, count);
    if (error == GT_ERR_NONE) error = append_pinned(&call, pinned, common, sizeof common / sizeof *common);
    if (error == GT_ERR_NONE) {
        error = gt_runtime_v1.call(&call);
        error = error == GT_ERR_NONE ? deliver(&call, &outputs) : gt_fail(error, "%s", call.message);
    }
    for (int64_t i = 0; i < call.arg_count; i++) {
        if (pinned[i].kind == GT_KIND_ARRAY) gt_unpin(pinned[i].pointer);
    }
    free(pinned);
    return error;
}

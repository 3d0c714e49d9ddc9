/* Capsules in and out, and handing borrowed memory back to Python owners. */
#include "module.h"

#include <pthread.h>
#include <unistd.h>

static const char *const FRESH_NAMES[] = {"dltensor", "dltensor_versioned"};
static const char *const USED_NAMES[] = {"used_dltensor", "used_dltensor_versioned"};

static PyObject *ndarray_dlpack, *versioned_request;
static PyObject *max_version_name, *stream_name, *device_name, *copy_name;

/* Taking the GIL while Python shuts down kills or hangs the thread, so from then on owners are leaked. */
static bool exiting;
static int releases_under_way;

static void release_with_gil(void (*release)(void *), void *context) {
    __atomic_add_fetch(&releases_under_way, 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&exiting, __ATOMIC_SEQ_CST)) {
        PyGILState_STATE state = PyGILState_Ensure();
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        release(context);
        PyErr_Restore(type, value, traceback);
        PyGILState_Release(state);
    }
    __atomic_sub_fetch(&releases_under_way, 1, __ATOMIC_SEQ_CST);
}

PyObject *stop_releasing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    __atomic_store_n(&exiting, true, __ATOMIC_SEQ_CST);
    Py_BEGIN_ALLOW_THREADS
    while (__atomic_load_n(&releases_under_way, __ATOMIC_SEQ_CST) > 0) usleep(100);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static void forget_other_threads(void) { releases_under_way = 0; }

static void drop_reference(void *object) { Py_DECREF((PyObject *)object); }

void release_object(void *object) { release_with_gil(drop_reference, object); }

static void release_dlpack(void *source) { release_with_gil(gt_delete_dlpack, source); }

static void release_legacy_dlpack(void *source) { release_with_gil(gt_delete_legacy_dlpack, source); }

/* Runs an import, whose first argument is filled in here. release is called only if it gives a tensor. */
static PyObject *import(const char *operation, gt_value *args, Py_ssize_t count, CallMode mode,
                        void (*release)(void *), void *context) {
    if (!ensure_runtime()) return NULL;
    gt_record *owner = runtime->new_record();
    if (!owner) return PyErr_NoMemory();
    args[0] = (gt_value){.kind = GT_KIND_POINTER, .pointer = owner};
    PyObject *tensor = invoke(operation, args, count, mode);
    if (tensor) {
        owner->release = release;
        owner->context = context;
    }
    gt_release(owner, true);
    return tensor;
}

static PyObject *import_capsule(PyObject *capsule, int64_t stream, bool legacy_is_read_only, bool may_copy,
                                CallMode mode) {
    bool versioned = PyCapsule_IsValid(capsule, FRESH_NAMES[true]);
    if (!versioned && !PyCapsule_IsValid(capsule, FRESH_NAMES[false])) {
        return PyErr_Format(PyExc_BufferError, "%R is not a DLPack capsule, or has been used already",
                            capsule);
    }
    void *source = PyCapsule_GetPointer(capsule, FRESH_NAMES[versioned]);
    gt_value args[] = {{0},
                       integer(stream),
                       integer(legacy_is_read_only),
                       integer(may_copy),
                       {.kind = GT_KIND_POINTER, .pointer = source},
                       integer(versioned)};
    /* Claimed first, so that no other thread takes it meanwhile. A rejected one gets its name back. */
    PyCapsule_SetName(capsule, USED_NAMES[versioned]);
    PyObject *tensor =
        import("from_dlpack", args, 6, mode, versioned ? release_dlpack : release_legacy_dlpack, source);
    if (!tensor) PyCapsule_SetName(capsule, FRESH_NAMES[versioned]);
    return tensor;
}

PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    long long stream;
    int legacy_is_read_only, may_copy;
    if (!PyArg_ParseTuple(args, "OLpp", &capsule, &stream, &legacy_is_read_only, &may_copy)) return NULL;
    return import_capsule(capsule, stream, legacy_is_read_only, may_copy, RELEASE_GIL);
}

/* The legacy request is much the quicker, having no keywords, but NumPy grants it only for writable arrays.
 */
static PyObject *capsule_of(PyObject *ndarray, bool *versioned) {
    PyObject *capsule = PyObject_CallFunctionObjArgs(ndarray_dlpack, ndarray, NULL);
    *versioned = !capsule && PyErr_ExceptionMatches(PyExc_BufferError);
    if (!*versioned) return capsule;
    PyErr_Clear();
    PyObject *args = PyTuple_Pack(1, ndarray);
    capsule = args ? PyObject_Call(ndarray_dlpack, args, versioned_request) : NULL;
    Py_XDECREF(args);
    return capsule;
}

bool lend_ndarray(gt_value *value, PyObject *array) {
    bool versioned;
    PyObject *capsule = capsule_of(array, &versioned);
    void *source = capsule ? PyCapsule_GetPointer(capsule, FRESH_NAMES[versioned]) : NULL;
    if (source) PyCapsule_SetDestructor(capsule, NULL); /* free_values calls the deleter */
    Py_XDECREF(capsule);
    *value = (gt_value){.kind = GT_KIND_DLPACK, .pointer = source, .integer = versioned};
    return source != NULL;
}

PyObject *from_ndarray(PyObject *Py_UNUSED(module), PyObject *array) {
    bool versioned;
    PyObject *capsule = capsule_of(array, &versioned);
    PyObject *tensor = capsule ? import_capsule(capsule, 1, false, false, KEEP_GIL) : NULL;
    Py_XDECREF(capsule);
    return tensor;
}

PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count == 1 && !names && Py_TYPE(args[0]) == hooks.ndarray_type) {
        PyObject *tensor = from_ndarray(NULL, args[0]);
        if (tensor || !PyErr_ExceptionMatches(PyExc_BufferError)) return tensor;
        PyErr_Clear();
    }
    return call_hook(hooks.import_dlpack, NULL, args, count, names);
}

enum { INTERFACE_ARGUMENTS = 9, LEND_ARGUMENTS = 6 };

/* Imports memory that the first of args keeps alive, and the rest describe. */
static PyObject *import_described(const char *operation, PyObject *args, int count, CallMode mode) {
    if (PyTuple_Size(args) != count) return PyErr_Format(PyExc_TypeError, "it takes %d arguments", count);
    gt_value values[INTERFACE_ARGUMENTS] = {0};
    bool converted = true;
    for (int i = 1; converted && i < count; i++)
        converted = convert_value(&values[i], PyTuple_GetItem(args, i));
    PyObject *owner = Py_NewRef(PyTuple_GetItem(args, 0));
    PyObject *tensor = converted ? import(operation, values, count, mode, release_object, owner) : NULL;
    if (!tensor) Py_DECREF(owner);
    free_values(values, count);
    return tensor;
}

PyObject *from_interface(PyObject *Py_UNUSED(module), PyObject *args) {
    return import_described("from_interface", args, INTERFACE_ARGUMENTS, RELEASE_GIL);
}

PyObject *lend(PyObject *Py_UNUSED(module), PyObject *args) {
    return import_described("lend", args, LEND_ARGUMENTS, KEEP_GIL);
}

/* A consumer that took the struct has renamed the capsule, and calls the deleter itself. */
static void destroy_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name && strcmp(name, FRESH_NAMES[true]) == 0) gt_delete_dlpack(PyCapsule_GetPointer(capsule, name));
    if (name && strcmp(name, FRESH_NAMES[false]) == 0)
        gt_delete_legacy_dlpack(PyCapsule_GetPointer(capsule, name));
}

PyObject *new_capsule(void *managed, bool versioned) {
    PyObject *capsule = PyCapsule_New(managed, FRESH_NAMES[versioned], destroy_capsule);
    if (!capsule) (versioned ? gt_delete_dlpack : gt_delete_legacy_dlpack)(managed);
    return capsule;
}

static PyObject *export_capsule(const gt_array *array, bool versioned, bool copied) {
    void *exported = runtime->to_dlpack(array, versioned, copied);
    return exported ? new_capsule(exported, versioned) : PyErr_NoMemory();
}

/* args are the results of the operation "to_dlpack". */
PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    int versioned, copied;
    if (!PyArg_ParseTuple(args, "O!pp", hooks.tensor_type, &tensor, &versioned, &copied)) return NULL;
    return export_capsule(array_of(tensor), versioned, copied);
}

/* Whether the keywords ask for version 1 and nothing else, as NumPy's do. Names are compared by identity,
 * which misses only those that were not interned; they take the long way. */
static bool is_plain_request(PyObject *const *values, PyObject *names) {
    PyObject *version = NULL;
    for (Py_ssize_t i = PyTuple_Size(names) - 1; i >= 0; i--) {
        PyObject *name = PyTuple_GetItem(names, i);
        if (name == max_version_name) {
            version = values[i];
        } else if (values[i] != Py_None ||
                   (name != stream_name && name != device_name && name != copy_name)) {
            return false;
        }
    }
    if (!version || !PyTuple_CheckExact(version) || PyTuple_Size(version) != 2) return false;
    int overflow;
    PyObject *major = PyTuple_GetItem(version, 0);
    return PyLong_CheckExact(major) && PyLong_AsLongAndOverflow(major, &overflow) >= 1;
}

PyObject *tensor_dlpack(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    bool plain = array_of(self)->exports_as_it_is && count == 0 && names && is_plain_request(args, names);
    if (plain) return export_capsule(array_of(self), true, false);
    return call_hook(hooks.export_dlpack, self, args, count, names);
}

bool init_exchange(void) {
    pthread_atfork(NULL, NULL, forget_other_threads);
    return (max_version_name = PyUnicode_InternFromString("max_version")) &&
           (stream_name = PyUnicode_InternFromString("stream")) &&
           (device_name = PyUnicode_InternFromString("dl_device")) &&
           (copy_name = PyUnicode_InternFromString("copy")) &&
           (versioned_request = Py_BuildValue("{O(ii)}", max_version_name, 1, 0)) &&
           (ndarray_dlpack = PyObject_GetAttrString((PyObject *)hooks.ndarray_type, "__dlpack__"));
}

/* gotensor._core: CPython's side of the bridge. It passes arguments and holds counts; the logic is in Go. */
#ifndef GOTENSOR_MODULE_H
#define GOTENSOR_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "bridge.h"

typedef struct {
    PyObject_VAR_HEAD
    PyObject *weak_references;
    gt_array array; /* and its dims, as the object's items */
} TensorObject;

static inline const gt_array *array_of(PyObject *tensor) { return &((TensorObject *)tensor)->array; }

/* Whether Go tracks the work on it, as on every GPU tensor outside a guest's call. */
static inline bool is_tracked(const gt_array *array) {
    return array->device != GT_CPU && array->record->ticket;
}

/* What the Python package supplies through configure(). */
typedef struct {
    PyTypeObject *tensor_type, *ndarray_type;
    PyObject *cuda_error, *axis_error;
    PyObject *load;           /* () -> None: calls attach() */
    PyObject *run_foreign;    /* run() or compute(), for arguments that are not yet tensors and streams */
    PyObject *default_stream; /* () -> the handle for a call that names no stream */
    PyObject *import_dlpack;  /* from_dlpack, for all but a plain NumPy array */
    PyObject *export_dlpack;  /* __dlpack__, for all but the plainest request */
} Hooks;

extern Hooks hooks;
extern gt_runtime *runtime;

/* module.c */
bool load_runtime(void);

static inline bool ensure_runtime(void) { return (runtime && !runtime->dead) || load_runtime(); }

/* call.c */
typedef enum { KEEP_GIL, RELEASE_GIL, RELEASE_GIL_IF_LARGE, ELEMENTWISE, AFTER_RELEASES } CallMode;
/* Calls Go, and gives None, the one result or a tuple of them; or sets an exception and gives NULL. */
PyObject *invoke(const char *operation, const gt_value *args, Py_ssize_t count, CallMode mode);
bool convert_value(gt_value *value, PyObject *object);
void free_values(gt_value *values, Py_ssize_t count);
PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *run_linear(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *compute(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *run_after_releases(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *call_hook(PyObject *hook, PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* tensor.c */
PyObject *new_tensor_type(void);
PyObject *tuple_of(const int64_t *values, int count);
/* Takes over the array's count, even if it fails. */
PyObject *new_tensor(const gt_array *array);

/* operators.c */
extern const PyType_Slot operator_slots[25];

/* indexing.c */
PyObject *tensor_get_item(PyObject *self, PyObject *key);
int tensor_set_item(PyObject *self, PyObject *key, PyObject *value);

/* lists.c */
PyObject *pack_numbers(PyObject *module, PyObject *rows);

/* tables.c: DLPack's C exchange table. */
/* Makes a plain torch tensor a value of GT_KIND_DLPACK, or says no and sets no exception. */
bool lend_torch_tensor(gt_value *value, PyObject *array, bool gpu_too);
PyObject *know_torch(PyObject *module, PyObject *tensor_type);
PyObject *table_capsule(PyObject *module, PyObject *args);
extern const DLPackExchangeAPI *torch_table;

/* guests.c: calls of gotensor.cupy and gotensor.torch. */
typedef struct {
    gt_framework callbacks;
    PyObject *framework; /* a Framework of _guests.py */
    bool is_torch;
    gt_record *made; /* what the framework has given the running operation, linked by next */
} Visit;

extern _Thread_local Visit *current_visit;
extern int visits_under_way; /* on all threads, under the GIL; it is quicker to read than current_visit */
void release_made(Visit *visit);
PyObject *visit(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *current_framework(PyObject *module, PyObject *unused);

/* exchange.c */
void release_object(void *object);
PyObject *new_capsule(void *managed, bool versioned);
PyObject *lend(PyObject *module, PyObject *args);
bool init_exchange(void);
/* Makes an exact ndarray a value of GT_KIND_DLPACK. A BufferError means that it needs importing by Python. */
bool lend_ndarray(gt_value *value, PyObject *array);
PyObject *from_capsule(PyObject *module, PyObject *args);
PyObject *from_ndarray(PyObject *module, PyObject *array);
PyObject *from_dlpack(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *from_interface(PyObject *module, PyObject *args);
PyObject *to_capsule(PyObject *module, PyObject *args);
PyObject *tensor_dlpack(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *stop_releasing(PyObject *module, PyObject *unused);

static inline gt_value integer(int64_t value) { return (gt_value){.kind = GT_KIND_INT, .integer = value}; }

/* Whether it is one of Python's own numbers, which have no dtype. NumPy's float64 is a subclass, and has one.
 */
static inline bool is_number(PyObject *object) {
    return PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object);
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif

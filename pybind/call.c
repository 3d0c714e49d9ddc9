/* The generic call: Python objects to gt_values, into Go, and results or an exception back. */
#include "module.h"

#include <math.h>

static PyObject *exception_for(gt_err error) {
    switch (error) {
    case GT_ERR_SIZE:
    case GT_ERR_VALUE: return PyExc_ValueError;
    case GT_ERR_AXIS: return hooks.axis_error;
    case GT_ERR_TYPE: return PyExc_TypeError;
    case GT_ERR_INDEX: return PyExc_IndexError;
    case GT_ERR_OVERFLOW: return PyExc_OverflowError;
    case GT_ERR_BUFFER: return PyExc_BufferError;
    case GT_ERR_MEMORY: return PyExc_MemoryError;
    case GT_ERR_CUDA: return hooks.cuda_error;
    default: return PyExc_RuntimeError;
    }
}

static PyObject *convert_result(const gt_call *call, const gt_result *result) {
    if (result->kind == GT_KIND_ARRAY) return new_tensor(&result->array);
    if (result->kind == GT_KIND_INT) return PyLong_FromLongLong(result->integer);
    return PyUnicode_FromString(call->message);
}

/* None, the one result, or a tuple of them. */
static PyObject *convert_results(gt_call *call) {
    if (call->result_count == 0) Py_RETURN_NONE;
    if (call->result_count == 1) return convert_result(call, call->results);
    PyObject *tuple = PyTuple_New(call->result_count);
    int64_t taken = 0;
    for (; tuple && taken < call->result_count; taken++) {
        PyObject *item = convert_result(call, &call->results[taken]);
        if (!item || PyTuple_SetItem(tuple, taken, item) < 0) Py_CLEAR(tuple);
    }
    gt_release_results(call, taken);
    return tuple;
}

PyObject *invoke(const char *operation, const gt_value *args, Py_ssize_t count, CallMode mode) {
    if (!ensure_runtime()) return NULL;
    gt_call call;
    call.operation = operation;
    call.args = args;
    call.arg_count = count;
    call.mode = mode == KEEP_GIL         ? GT_MODE_NEVER_WAIT
                : mode == AFTER_RELEASES ? GT_MODE_AFTER_RELEASES
                                         : GT_MODE_USUAL;
    const gt_runtime *current = runtime;
    PyThreadState *suspended = mode == KEEP_GIL ? NULL : PyEval_SaveThread();
    gt_err error = current->call(&call);
    if (suspended) PyEval_RestoreThread(suspended);
    if (error == GT_ERR_NONE) return convert_results(&call);
    /* A framework that refused a request has raised its own. */
    return PyErr_Occurred() ? NULL : PyErr_Format(exception_for(error), "%s", call.message);
}

static bool refuse_integer(PyObject *object) {
    PyErr_Clear();
    PyErr_Format(PyExc_OverflowError, "%S does not fit in 64 bits", object);
    return false;
}

static bool convert_integer(gt_value *value, PyObject *object) {
    int overflow;
    value->kind = GT_KIND_INT;
    value->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow) return value->integer != -1 || !PyErr_Occurred();
    PyObject *exact = PyNumber_Index(object);
    value->kind = GT_KIND_UINT;
    value->integer = exact ? (int64_t)PyLong_AsUnsignedLongLong(exact) : 0;
    Py_XDECREF(exact);
    return !PyErr_Occurred() || refuse_integer(object);
}

static bool convert_integers(gt_value *value, PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    int64_t *integers = PyMem_New(int64_t, count);
    if (!integers) return PyErr_NoMemory() != NULL;
    *value = (gt_value){.kind = GT_KIND_INTS, .pointer = integers, .integer = count};
    for (Py_ssize_t i = 0; i < count; i++) {
        gt_value item;
        if (!convert_integer(&item, PyTuple_GetItem(tuple, i))) return false;
        if (item.kind == GT_KIND_UINT) return refuse_integer(PyTuple_GetItem(tuple, i));
        integers[i] = item.integer;
    }
    return true;
}

/* Only Go knows what the argument is called, so it gets the name of the type for its message. */
static bool convert_other(gt_value *value, PyObject *object) {
    PyObject *name = PyType_GetName(Py_TYPE(object));
    Py_ssize_t length;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, &length) : NULL;
    char *copy = text ? PyMem_Malloc(length + 1) : NULL;
    if (copy) *value = (gt_value){.kind = GT_KIND_OTHER, .pointer = strcpy(copy, text), .integer = length};
    if (text && !copy) PyErr_NoMemory();
    Py_XDECREF(name);
    return copy != NULL;
}

/* Even if it fails, the value is one that free_values takes. */
bool convert_value(gt_value *value, PyObject *object) {
    *value = (gt_value){.kind = GT_KIND_NONE};
    if (Py_TYPE(object) == hooks.tensor_type) {
        *value = (gt_value){.kind = GT_KIND_ARRAY, .pointer = array_of(object)};
    } else if (object == Py_None) {
        return true;
    } else if (PyLong_CheckExact(object) || PyIndex_Check(object)) {
        return convert_integer(value, object);
    } else if (PyFloat_Check(object)) {
        *value = (gt_value){.kind = GT_KIND_FLOAT, .number = PyFloat_AsDouble(object)};
    } else {
        return PyTuple_Check(object) ? convert_integers(value, object) : convert_other(value, object);
    }
    return true;
}

/* An operand keeps its kind, and an integer may be of any size, since it may be compared or become a float.
 */
static void convert_number(gt_value *value, PyObject *number) {
    if (PyBool_Check(number)) {
        *value = (gt_value){.kind = GT_KIND_BOOL, .integer = number == Py_True};
    } else if (!convert_value(value, number)) {
        PyErr_Clear();
        int sign;
        PyLong_AsLongLongAndOverflow(number, &sign);
        *value = (gt_value){.kind = GT_KIND_HUGE, .number = PyLong_AsDouble(number)};
        if (PyErr_Occurred()) value->number = sign * HUGE_VAL;
        PyErr_Clear();
    }
}

void free_values(gt_value *values, Py_ssize_t count) {
    for (gt_value *value = values; value < values + count; value++) {
        if (value->kind == GT_KIND_INTS || value->kind == GT_KIND_OTHER) PyMem_Free((void *)value->pointer);
        if (value->kind == GT_KIND_DLPACK) {
            (value->integer ? gt_delete_dlpack : gt_delete_legacy_dlpack)((void *)value->pointer);
        }
    }
}

/* The stable ABI of 3.11 has no way to pass a vector of arguments on. */
PyObject *call_hook(PyObject *hook, PyObject *self, PyObject *const *args, Py_ssize_t count,
                    PyObject *names) {
    Py_ssize_t first = self != NULL;
    PyObject *positional = PyTuple_New(first + count), *keywords = names ? PyDict_New() : NULL;
    bool packed = positional && (keywords || !names);
    for (Py_ssize_t i = 0; packed && i < first + count; i++) {
        PyTuple_SetItem(positional, i, Py_NewRef(i < first ? self : args[i - first]));
    }
    for (Py_ssize_t i = 0; packed && names && i < PyTuple_Size(names); i++) {
        packed = PyDict_SetItem(keywords, PyTuple_GetItem(names, i), args[count + i]) == 0;
    }
    PyObject *result = packed ? PyObject_Call(hook, positional, keywords) : NULL;
    Py_XDECREF(positional);
    Py_XDECREF(keywords);
    return result;
}

enum {
    USUAL_VALUES = 16, /* as many arguments as are kept on the stack */
    LEGACY_STREAM = 1  /* where Go queues a call that names no stream */
};

typedef struct {
    gt_value *values;
    Py_ssize_t count;
    PyObject *out;
    int64_t work; /* the elements of the arrays, each counted up to GT_LARGE_WORK */
    bool has_strings, has_loans, has_stream;
    Visit *visit;
    /* For an element-wise operation, the longest of each axis, counted from the last. NULL for any other. */
    int64_t *broadcast;
    int rank; /* the entries that it has so far */
} Arguments;

/* FOREIGN means that an argument needs Python's ladder of protocols, so the call starts again in run_foreign.
 */
typedef enum { FAILED, READY, FOREIGN } Readiness;

static Readiness foreign_if_refused(void) {
    if (!PyErr_ExceptionMatches(PyExc_BufferError)) return FAILED;
    PyErr_Clear();
    return FOREIGN;
}

static void add_work(Arguments *taken, int ndim, const int64_t *shape) {
    int64_t elements = 1;
    for (int axis = 0; axis < ndim; axis++) elements *= shape[axis];
    taken->work += elements < GT_LARGE_WORK ? elements : GT_LARGE_WORK;
    for (int back = 0; taken->broadcast && back < ndim && back < GT_MAX_DIMS; back++) {
        if (back == taken->rank) taken->broadcast[taken->rank++] = 0;
        if (taken->broadcast[back] < shape[ndim - 1 - back]) taken->broadcast[back] = shape[ndim - 1 - back];
    }
}

/* Small arrays may broadcast to a large result. */
static bool is_small(const Arguments *taken) {
    if (taken->rank == 0) return taken->work < GT_LARGE_WORK;
    double result = 1;
    for (int back = 0; back < taken->rank; back++) result *= taken->broadcast[back];
    return taken->work + result < GT_LARGE_WORK;
}

/* A guest's call cannot order its work on such a tensor, which must first be exported to the framework. */
static bool is_tracked_in_visit(const Arguments *taken, PyObject *tensor) {
    return taken->visit && is_tracked(array_of(tensor));
}

static Readiness take_array(Arguments *taken, PyObject *array) {
    gt_value *value = &taken->values[taken->count];
    if (taken->broadcast && is_number(array)) {
        convert_number(value, array);
        taken->count++;
        return READY;
    }
    bool is_ndarray = Py_TYPE(array) == hooks.ndarray_type;
    if (is_ndarray && !lend_ndarray(value, array)) return foreign_if_refused();
    if (is_ndarray || lend_torch_tensor(value, array, taken->visit && taken->visit->is_torch)) {
        const DLTensor *lent = value->integer ? &((const DLManagedTensorVersioned *)value->pointer)->dl_tensor
                                              : &((const DLManagedTensor *)value->pointer)->dl_tensor;
        add_work(taken, lent->ndim, lent->shape);
        if (lent->device.device_type != kDLCPU) taken->work += GT_LARGE_WORK;
        taken->has_loans = true;
        taken->count++;
        return READY;
    }
    if (Py_TYPE(array) == hooks.tensor_type) {
        const gt_array *described = array_of(array);
        if (is_tracked_in_visit(taken, array)) return FOREIGN;
        add_work(taken, described->ndim, gt_shape(described));
        if (described->device != GT_CPU) taken->work += GT_LARGE_WORK; /* the driver may block */
        taken->has_strings |= described->dtype == GT_STRING;
    } else if (array != Py_None) {
        return FOREIGN;
    }
    taken->count++;
    return convert_value(value, array) ? READY : FAILED;
}

static Readiness take_option(Arguments *taken, PyObject *key, PyObject *option) {
    const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
    if (!name) return FAILED;
    if (strcmp(name, "out") == 0) {
        if (Py_TYPE(taken->out = option) != hooks.tensor_type || is_tracked_in_visit(taken, option))
            return FOREIGN;
        if (array_of(option)->device != GT_CPU)
            taken->work += GT_LARGE_WORK; /* the operands may be numbers */
    } else if (strcmp(name, "stream") == 0) {
        if (!(taken->has_stream = PyLong_CheckExact(option))) return FOREIGN;
    }
    gt_value *value = &taken->values[taken->count++];
    bool converted = convert_value(value, option);
    value->name = name;
    return converted ? READY : FAILED;
}

/* Adds the option that says where GPU work goes, unless the caller has. */
static Readiness take_surroundings(Arguments *taken) {
    gt_value *value = &taken->values[taken->count];
    if (taken->visit) {
        *value =
            (gt_value){.kind = GT_KIND_POINTER, .name = "framework", .pointer = &taken->visit->callbacks};
    } else if (taken->has_stream) {
        return READY;
    } else {
        PyObject *handle = PyObject_CallNoArgs(hooks.default_stream);
        if (!handle) return FAILED;
        *value = (gt_value){.kind = GT_KIND_INT, .name = "stream", .integer = PyLong_AsLongLong(handle)};
        Py_DECREF(handle);
        if (value->integer == LEGACY_STREAM) return READY;
    }
    taken->count++;
    return READY;
}

/* args are the operation's name, a tuple of its arrays, its other arguments, and its options. A method passes
 * its Tensor with no tuple, which is quicker. */
static PyObject *run_in_mode(PyObject *const *args, Py_ssize_t count, PyObject *names, CallMode mode) {
    if (count < 2) return PyErr_Format(PyExc_TypeError, "run takes a name and a tuple of arrays");
    Py_ssize_t length;
    const char *operation = PyUnicode_AsUTF8AndSize(args[0], &length);
    if (!operation) return NULL;
    bool is_method = Py_TYPE(args[1]) == hooks.tensor_type;
    Py_ssize_t arrays = is_method ? 1 : PyTuple_Size(args[1]), options = names ? Py_SIZE(names) : 0;
    if (arrays < 0) return NULL;
    gt_value usual[USUAL_VALUES];
    Py_ssize_t room = arrays + count + options;
    Arguments taken = {.values = room <= USUAL_VALUES ? usual : PyMem_New(gt_value, room),
                       .visit = visits_under_way ? current_visit : NULL};
    if (!taken.values) return PyErr_NoMemory();
    int64_t broadcast[GT_MAX_DIMS];
    bool elementwise = mode == ELEMENTWISE;
    if (elementwise) {
        taken.values[taken.count++] =
            (gt_value){.kind = GT_KIND_TEXT, .pointer = operation, .integer = length};
        taken.broadcast = broadcast;
        operation = "evaluate";
    }

    Readiness state = READY;
    for (Py_ssize_t i = 0; state == READY && i < arrays; i++)
        state = take_array(&taken, is_method ? args[1] : PyTuple_GetItem(args[1], i));
    for (Py_ssize_t i = 2; state == READY && i < count; i++) {
        state = convert_value(&taken.values[taken.count++], args[i]) ? READY : FAILED;
    }
    for (Py_ssize_t i = 0; state == READY && i < options; i++) {
        PyObject *option = args[count + i];
        if (option != Py_None) state = take_option(&taken, PyTuple_GetItem(names, i), option);
    }

    bool small_on_cpu = (mode == RELEASE_GIL_IF_LARGE || elementwise) && is_small(&taken);
    if (state == READY && (taken.visit || !small_on_cpu)) state = take_surroundings(&taken);

    /* A Go string is two words, so a race on one could crash. The GIL rules that out. */
    if (taken.has_strings || small_on_cpu) mode = KEEP_GIL;
    PyObject *result = state == READY ? invoke(operation, taken.values, taken.count, mode) : NULL;
    if (state == READY && !result && taken.has_loans) state = foreign_if_refused();
    if (result && taken.out) {
        Py_DECREF(result);
        result = Py_NewRef(taken.out);
    }
    if (taken.visit) release_made(taken.visit);
    free_values(taken.values, taken.count);
    if (taken.values != usual) PyMem_Free(taken.values);
    if (state != FOREIGN) return result;
    return call_hook(hooks.run_foreign, elementwise ? Py_True : Py_False, args, count, names);
}

PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return run_in_mode(args, count, names, RELEASE_GIL);
}

PyObject *run_linear(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return run_in_mode(args, count, names, RELEASE_GIL_IF_LARGE);
}

PyObject *compute(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return run_in_mode(args, count, names, ELEMENTWISE);
}

PyObject *run_after_releases(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                             PyObject *names) {
    return run_in_mode(args, count, names, AFTER_RELEASES);
}

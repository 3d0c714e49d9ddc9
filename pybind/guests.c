/* A guest's call is a plain one that is made during a visit: its thread names a framework, which every
 * operation then asks for its stream and its memory. */
#include "module.h"

_Thread_local Visit *current_visit;
int visits_under_way;

static gt_reply grant(Visit *visit, uintptr_t data, void (*release)(void *), void *context) {
    gt_record *record = runtime->new_record();
    if (!record) {
        release(context);
        return (gt_reply){0};
    }
    record->release = release;
    record->context = context;
    record->next = visit->made;
    visit->made = record;
    return (gt_reply){true, data, record};
}

void release_made(Visit *visit) {
    while (visit->made) {
        gt_record *record = visit->made;
        visit->made = record->next;
        gt_release(record, true);
    }
}

static void raise_memory_error(void *Py_UNUSED(context), const char *Py_UNUSED(kind), const char *message) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyErr_SetString(PyExc_MemoryError, message);
    PyGILState_Release(state);
}

/* Several times quicker than torch.empty, and it needs no GIL. It will not do for a GPU, because
 * Tensor.record_stream silently ignores a tensor that has been through DLPack. */
static gt_reply allocate_by_table(Visit *visit, gt_request request) {
    const gt_dtype_info *dtype = &runtime->dtypes[request.dtype];
    DLTensor wanted = {.device = {kDLCPU, 0},
                       .ndim = (int32_t)request.count,
                       .dtype = {dtype->dlpack_code, (uint8_t)(8 * dtype->size), 1},
                       .shape = (int64_t *)request.address};
    DLManagedTensorVersioned *made;
    if (torch_table->managed_tensor_allocator(&wanted, &made, NULL, raise_memory_error) != 0)
        return (gt_reply){0};
    return grant(visit, (uintptr_t)made->dl_tensor.data + made->dl_tensor.byte_offset, gt_delete_dlpack,
                 made);
}

static PyObject *call_framework(PyObject *framework, gt_request request) {
    switch (request.kind) {
    case GT_ASK_STREAM: return PyObject_CallMethod(framework, "stream", "i", request.device);
    case GT_ASK_ARRAY:
        return PyObject_CallMethod(framework, "new_array", "Nii",
                                   tuple_of((const int64_t *)request.address, (int)request.count),
                                   request.dtype, request.device);
    default:
        return PyObject_CallMethod(
            framework, "upload", "Ni",
            PyMemoryView_FromMemory((char *)request.address, request.count, PyBUF_WRITE), request.device);
    }
}

/* A refusal leaves the framework's exception set, for invoke to pass on. */
static gt_reply ask(gt_framework *callbacks, gt_request request) {
    Visit *visit = (Visit *)callbacks;
    if (request.device == GT_CPU && visit->is_torch && torch_table) return allocate_by_table(visit, request);
    PyGILState_STATE state = PyGILState_Ensure();
    current_visit = NULL; /* a user's allocator may call us too */
    PyObject *answer = call_framework(visit->framework, request), *array;
    current_visit = visit;
    unsigned long long value;
    gt_reply reply = {0};
    if (answer && request.kind == GT_ASK_STREAM) {
        reply.granted = PyArg_Parse(answer, "K", &value);
        reply.value = value;
    } else if (answer && PyArg_ParseTuple(answer, "OK", &array, &value)) {
        reply = grant(visit, value, release_object, Py_NewRef(array));
    }
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return reply;
}

/* Gives the framework's array that a result lies in. */
static PyObject *unwrap(PyObject *tensor) {
    gt_record *record = array_of(tensor)->record;
    if (!array_of(tensor)->is_framework_array) {
        bool strings = array_of(tensor)->dtype == GT_STRING;
        return PyErr_Format(strings ? PyExc_TypeError : PyExc_SystemError,
                            strings ? "the result holds strings, which only a gotensor.Tensor can"
                                    : "the result is a view");
    }
    if (record->release == gt_delete_dlpack) {
        void *array;
        record->release = NULL;
        if (torch_table->managed_tensor_to_py_object_no_sync(record->context, &array) != 0) return NULL;
        record->release = release_object;
        record->context = array;
    }
    return Py_NewRef((PyObject *)record->context);
}

static PyObject *unwrap_all(PyObject *result) {
    if (Py_TYPE(result) == hooks.tensor_type) return unwrap(result);
    if (!PyTuple_Check(result)) return Py_NewRef(result);
    PyObject *arrays = PyTuple_New(PyTuple_Size(result));
    for (Py_ssize_t i = 0; arrays && i < PyTuple_Size(result); i++) {
        PyObject *array = unwrap_all(PyTuple_GetItem(result, i));
        if (!array || PyTuple_SetItem(arrays, i, array) < 0) Py_CLEAR(arrays);
    }
    if (!arrays || PyTuple_CheckExact(result)) return arrays;
    return PyObject_CallMethod(result, "_make", "(N)", arrays); /* a named tuple stays one */
}

/* args are the framework, whether it is torch, a function, and its arguments. With None it leaves any visit.
 */
PyObject *visit(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count < 3) return PyErr_Format(PyExc_TypeError, "visit takes a framework, a flag and a function");
    Visit visit = {{ask}, args[0], args[1] == Py_True, NULL}, *outer = current_visit;
    current_visit = args[0] == Py_None ? NULL : &visit;
    visits_under_way++;
    PyObject *result = call_hook(args[2], NULL, args + 3, count - 3, names);
    visits_under_way--;
    current_visit = outer;
    if (!result || args[0] == Py_None) return result;
    PyObject *arrays = unwrap_all(result);
    Py_DECREF(result);
    return arrays;
}

PyObject *current_framework(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return Py_NewRef(current_visit ? current_visit->framework : Py_None);
}

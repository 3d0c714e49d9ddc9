/* DLPack's C exchange table, which gives an array with no Python code run. It orders no streams, and torch's
 * skips the checks of its __dlpack__. */
#include "module.h"

const DLPackExchangeAPI *torch_table;
static PyObject *torch_type, *requires_grad_name, *is_neg;

/* A subclass inherits the table, but may mean something else by its memory, so it does not count. */
static const DLPackExchangeAPI *table_of(PyObject *type) {
    PyObject *members = PyObject_GetAttrString(type, "__dict__");
    PyObject *capsule = members ? PyMapping_GetItemString(members, "__dlpack_c_exchange_api__") : NULL;
    const DLPackExchangeAPIHeader *header =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(members);
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
    return (const DLPackExchangeAPI *)header;
}

PyObject *know_torch(PyObject *Py_UNUSED(module), PyObject *tensor_type) {
    if (torch_type || !(torch_table = table_of(tensor_type))) Py_RETURN_NONE;
    if (!(requires_grad_name = PyUnicode_InternFromString("requires_grad")) ||
        !(is_neg = PyObject_GetAttrString(tensor_type, "is_neg"))) {
        return NULL;
    }
    torch_type = Py_NewRef(tensor_type);
    Py_RETURN_NONE;
}

static bool is_false(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_False;
}

/* Only complex tensors can be lazily conjugated, and Go refuses those. */
bool lend_torch_tensor(gt_value *value, PyObject *array, bool gpu_too) {
    if ((PyObject *)Py_TYPE(array) != torch_type) return false;
    DLManagedTensorVersioned *managed;
    if (!is_false(PyObject_GetAttr(array, requires_grad_name)) ||
        !is_false(PyObject_CallFunctionObjArgs(is_neg, array, NULL)) ||
        torch_table->managed_tensor_from_py_object_no_sync(array, &managed) != 0) {
        PyErr_Clear();
        return false;
    }
    if (!gpu_too && managed->dl_tensor.device.device_type != kDLCPU) {
        gt_delete_dlpack(managed);
        return false;
    }
    *value = (gt_value){.kind = GT_KIND_DLPACK, .pointer = managed, .integer = true};
    return true;
}

/* Whether work on the stream follows what the array's library has queued on it. */
static bool needs_no_ordering(const DLPackExchangeAPI *table, DLDevice device, long long stream) {
    void *current;
    if (device.device_type == kDLCPU) return true;
    if (device.device_type != kDLCUDA || table->current_work_stream(kDLCUDA, device.device_id, &current) != 0)
        return false;
    return (current ? (long long)(uintptr_t)current : 1) == stream;
}

PyObject *table_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *array;
    long long stream;
    if (!PyArg_ParseTuple(args, "OL", &array, &stream)) return NULL;
    PyObject *type = (PyObject *)Py_TYPE(array);
    const DLPackExchangeAPI *table = type == torch_type ? torch_table : table_of(type);
    DLManagedTensorVersioned *managed;
    if (table && table->managed_tensor_from_py_object_no_sync(array, &managed) == 0) {
        if (needs_no_ordering(table, managed->dl_tensor.device, stream)) return new_capsule(managed, true);
        gt_delete_dlpack(managed);
    }
    PyErr_Clear(); /* __dlpack__ will say it better */
    Py_RETURN_NONE;
}

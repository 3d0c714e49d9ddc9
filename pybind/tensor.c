/* gotensor.Tensor: a descriptor, and the members that have to be quick. _tensor.py adds the rest. */
#include "module.h"

#include <structmember.h>

PyObject *new_tensor(const gt_array *array) {
    size_t size = gt_array_bytes(array);
    TensorObject *tensor = PyObject_Malloc(offsetof(TensorObject, array) + size);
    if (!tensor) {
        gt_release(array->record, false);
        return PyErr_NoMemory();
    }
    tensor->weak_references = NULL;
    memcpy((char *)tensor + offsetof(TensorObject, array), array, size);
    return (PyObject *)PyObject_InitVar((PyVarObject *)tensor, hooks.tensor_type, 2 * array->ndim);
}

static void dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    if (((TensorObject *)self)->weak_references) PyObject_ClearWeakRefs(self);
    gt_record *record = array_of(self)->record;
    PyObject_Free(self);
    Py_DECREF(type);
    gt_release(record, true);
}

PyObject *tuple_of(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    return tuple_of(gt_shape(array_of(self)), array_of(self)->ndim);
}

static PyObject *get_element_strides(PyObject *self, void *Py_UNUSED(closure)) {
    return tuple_of(gt_strides(array_of(self)), array_of(self)->ndim);
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(gt_array_count(array_of(self)));
}

static PyObject *get_readonly(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(array_of(self)->read_only);
}

static PyObject *get_is_tracked(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(is_tracked(array_of(self)));
}

static Py_ssize_t length(PyObject *self) {
    if (array_of(self)->ndim > 0) return gt_shape(array_of(self))[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no length");
    return -1;
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"readonly", get_readonly, NULL, "Whether the memory's owner forbids writes.", NULL},
    {"_is_tracked", get_is_tracked, NULL, NULL, NULL},
    {"_element_strides", get_element_strides, NULL, NULL, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"ndim", T_INT, offsetof(TensorObject, array.ndim), READONLY, "The number of axes."},
    {"_dtype", T_INT, offsetof(TensorObject, array.dtype), READONLY, NULL},
    {"_device", T_INT, offsetof(TensorObject, array.device), READONLY, NULL},
    /* Not "_data", which numpy.ma would take for the elements. */
    {"_address", T_ULONG, offsetof(TensorObject, array.data), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"__dlpack__", METHOD(tensor_dlpack), METH_FASTCALL | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "Export the tensor as a DLPack capsule."},
    {0},
};

static const PyType_Slot own_slots[] = {
    {Py_tp_dealloc, dealloc},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {Py_mp_length, length},
    {Py_mp_subscript, tensor_get_item},
    {Py_mp_ass_subscript, tensor_set_item},
    {0},
};

PyObject *new_tensor_type(void) {
    PyType_Slot slots[(sizeof operator_slots + sizeof own_slots) / sizeof(PyType_Slot)];
    memcpy(slots, operator_slots, sizeof operator_slots);
    memcpy((char *)slots + sizeof operator_slots, own_slots, sizeof own_slots);
    return PyType_FromSpec(&(PyType_Spec){
        .name = "gotensor.Tensor",
        .basicsize = sizeof(TensorObject),
        .itemsize = sizeof(int64_t),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    });
}

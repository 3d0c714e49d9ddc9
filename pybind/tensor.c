/* gotensor.Tensor: a descriptor, and the slots that have to be quick. _tensor.py adds the rest. */
#include "module.h"

#include <structmember.h>

PyObject *new_tensor(const gt_array *array) {
    PyObject *tensor = PyType_GenericAlloc(hooks.tensor_type, 2 * array->ndim);
    if (tensor) {
        memcpy((char *)tensor + offsetof(TensorObject, array), array, gt_array_bytes(array));
    } else {
        gt_release(array->record, false);
    }
    return tensor;
}

static void dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    if (((TensorObject *)self)->weak_references) PyObject_ClearWeakRefs(self);
    gt_record *record = array_of(self)->record;
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
    gt_release(record, true);
}

static PyObject *tuple_of(const int64_t *values, int count) {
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

static Py_ssize_t length(PyObject *self) {
    if (array_of(self)->ndim > 0) return gt_shape(array_of(self))[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no length");
    return -1;
}

static bool refuse_index(PyObject *key) {
    PyObject *type = PyType_GetName(Py_TYPE(key));
    if (!type) return false;
    PyErr_Format(PyExc_IndexError,
                 "an index takes integers, slices, ... and None, and got a %U; "
                 "to pick rows with an array, use filter_rows or take_rows",
                 type);
    Py_DECREF(type);
    return false;
}

static bool convert_selector(gt_selector *selector, PyObject *key) {
    *selector = (gt_selector){.kind = key == Py_None ? GT_SELECT_NEW_AXIS : GT_SELECT_ELLIPSIS};
    if (PySlice_Check(key)) {
        selector->kind = GT_SELECT_RANGE;
        return PySlice_Unpack(key, &selector->start, &selector->stop, &selector->step) == 0;
    }
    if (key == Py_None || key == Py_Ellipsis) return true;
    /* Arrays of one element have __index__ too, and would be taken for their value. */
    if (!PyLong_CheckExact(key) &&
        (!PyIndex_Check(key) || PyBool_Check(key) || PyObject_HasAttrString(key, "__len__"))) {
        return refuse_index(key);
    }
    selector->kind = GT_SELECT_ONE;
    selector->start = PyNumber_AsSsize_t(key, PyExc_IndexError);
    return selector->start != -1 || !PyErr_Occurred();
}

enum { MOST_SELECTORS = 2 * GT_MAX_DIMS + 1 }; /* drop every axis, add as many, and an ellipsis */

/* Fills in the first two arguments of "index" and "assign_number". The second points into selectors. */
static bool convert_key(gt_value *args, gt_selector *selectors, PyObject *self, PyObject *key) {
    bool several = !PySlice_Check(key) && PyTuple_Check(key);
    Py_ssize_t count = several ? PyTuple_Size(key) : 1;
    if (count > MOST_SELECTORS) return PyErr_Format(PyExc_IndexError, "too many indices: %zd", count) != NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!convert_selector(&selectors[i], several ? PyTuple_GetItem(key, i) : key)) return false;
    }
    args[0] = (gt_value){.kind = GT_KIND_ARRAY, .pointer = array_of(self)};
    args[1] = (gt_value){.kind = GT_KIND_INTS, .pointer = selectors, .integer = 4 * count};
    return true;
}

static PyObject *subscript(PyObject *self, PyObject *key) {
    gt_selector selectors[MOST_SELECTORS];
    gt_value args[2];
    return convert_key(args, selectors, self, key) ? invoke("index", args, 2, KEEP_GIL) : NULL;
}

/* Whether the object is a Python float, or an int or a bool that fits int64. It sets no exception. */
static bool convert_number(gt_value *value, PyObject *object) {
    int overflow = 0;
    if (PyLong_CheckExact(object) || PyBool_Check(object)) {
        *value = integer(PyLong_AsLongLongAndOverflow(object, &overflow));
        return !overflow;
    }
    if (!PyFloat_Check(object)) return false;
    *value = (gt_value){.kind = GT_KIND_FLOAT, .number = PyFloat_AsDouble(object)};
    return true;
}

/* A number goes straight to Go, which may decline it. Everything else is for Tensor._assign. */
static int assign_subscript(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    gt_selector selectors[MOST_SELECTORS];
    gt_value args[3];
    if (convert_number(&args[2], value)) {
        PyObject *answer =
            convert_key(args, selectors, self, key) ? invoke("assign_number", args, 3, KEEP_GIL) : NULL;
        if (!answer) return -1;
        bool done = PyLong_AsLong(answer);
        Py_DECREF(answer);
        if (done) return 0;
    }
    PyObject *outcome = PyObject_CallMethod(self, "_assign", "OO", key, value);
    Py_XDECREF(outcome);
    return outcome ? 0 : -1;
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"readonly", get_readonly, NULL, "Whether the memory's owner forbids writes.", NULL},
    {"_element_strides", get_element_strides, NULL, NULL, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"ndim", T_INT, offsetof(TensorObject, array.ndim), READONLY, "The number of axes."},
    {"_dtype", T_INT, offsetof(TensorObject, array.dtype), READONLY, NULL},
    {"_device", T_INT, offsetof(TensorObject, array.device), READONLY, NULL},
    {"_data", T_ULONG, offsetof(TensorObject, array.data), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"__dlpack__", METHOD(tensor_dlpack), METH_FASTCALL | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "Export the tensor as a DLPack capsule."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, dealloc},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {Py_mp_length, length},
    {Py_mp_subscript, subscript},
    {Py_mp_ass_subscript, assign_subscript},
    {0},
};

PyType_Spec tensor_spec = {
    .name = "gotensor.Tensor",
    .basicsize = sizeof(TensorObject),
    .itemsize = sizeof(int64_t),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};

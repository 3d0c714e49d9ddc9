/* t[key] and t[key] = value. */
#include "module.h"

#include <math.h>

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

PyObject *tensor_get_item(PyObject *self, PyObject *key) {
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

/* The element that a key of one int for each axis names, or NULL for any other key. It sets no exception. */
static char *element_at(const gt_array *array, PyObject *key) {
    bool several = PyTuple_CheckExact(key);
    if (array->ndim != (several ? PyTuple_Size(key) : 1)) return NULL;
    int64_t offset = 0;
    for (int axis = 0; axis < array->ndim; axis++) {
        PyObject *item = several ? PyTuple_GetItem(key, axis) : key;
        if (!PyLong_CheckExact(item)) return NULL;
        int overflow;
        int64_t position = PyLong_AsLongLongAndOverflow(item, &overflow), length = gt_shape(array)[axis];
        if (overflow || position < -length || position >= length) return NULL;
        offset += (position < 0 ? position + length : position) * gt_strides(array)[axis];
    }
    return (char *)array->data + offset * array->record->runtime->dtypes[array->dtype].size;
}

/* Entering Go takes several times as long as NumPy's whole assignment of one element. So the commonest types
 * are stored from here, when there is nothing to decide. It says whether it did. */
static bool store_element(const gt_array *array, PyObject *key, const gt_value *number) {
    char *element = array->device == GT_CPU && !array->read_only ? element_at(array, key) : NULL;
    if (!element) return false;
    bool is_float = number->kind == GT_KIND_FLOAT;
    if (is_float && array->dtype == GT_FLOAT64) {
        *(double *)element = number->number;
    } else if (is_float && array->dtype == GT_FLOAT32 &&
               (number->number == 0 || isnormal((float)number->number))) {
        *(float *)element = number->number;
    } else if (!is_float && array->dtype == GT_INT64) {
        *(int64_t *)element = number->integer;
    } else if (!is_float && array->dtype == GT_INT32 && number->integer == (int32_t)number->integer) {
        *(int32_t *)element = number->integer;
    } else {
        return false;
    }
    return true;
}

/* A number goes straight to Go, which may decline it. Everything else is for Tensor._assign. */
int tensor_set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    gt_selector selectors[MOST_SELECTORS];
    gt_value args[3];
    if (convert_number(&args[2], value)) {
        if (store_element(array_of(self), key, &args[2])) return 0;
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

/* t[key] and t[key] = value. */
#include "module.h"

#include <math.h>

static bool refuse_index(PyObject *key) {
    PyObject *type = PyType_GetName(Py_TYPE(key));
    if (!type) return false;
    PyErr_Format(PyExc_IndexError, "an index takes integers, slices, ..., None and one array, and got a %U",
                 type);
    Py_DECREF(type);
    return false;
}

/* Arrays of one element have __index__ too, so this is asked first. */
static bool is_array(PyObject *item) {
    if (PyLong_CheckExact(item) || PySlice_Check(item) || item == Py_None || item == Py_Ellipsis)
        return false;
    return !PyUnicode_Check(item) && !PyBytes_Check(item) && PyObject_HasAttrString(item, "__len__");
}

static bool convert_selector(gt_selector *selector, PyObject *key) {
    *selector = (gt_selector){.kind = key == Py_None ? GT_SELECT_NEW_AXIS : GT_SELECT_ELLIPSIS};
    if (PySlice_Check(key)) {
        selector->kind = GT_SELECT_RANGE;
        return PySlice_Unpack(key, &selector->start, &selector->stop, &selector->step) == 0;
    }
    if (key == Py_None || key == Py_Ellipsis) return true;
    if (!PyLong_CheckExact(key) && (!PyIndex_Check(key) || PyBool_Check(key))) return refuse_index(key);
    selector->kind = GT_SELECT_ONE;
    selector->start = PyNumber_AsSsize_t(key, PyExc_IndexError);
    return selector->start != -1 || !PyErr_Occurred();
}

enum { MOST_SELECTORS = 2 * GT_MAX_DIMS + 1 }; /* drop every axis, add as many, and an ellipsis */

typedef struct {
    PyObject *array;     /* borrowed; NULL for a basic index */
    int count, position; /* of the selectors, and of the array among them */
    gt_selector selectors[MOST_SELECTORS];
} Key;

static bool convert_key(Key *parts, PyObject *key) {
    bool several = !PySlice_Check(key) && PyTuple_Check(key);
    Py_ssize_t count = several ? PyTuple_Size(key) : 1;
    if (count > MOST_SELECTORS) return PyErr_Format(PyExc_IndexError, "too many indices: %zd", count) != NULL;
    parts->array = NULL;
    parts->count = parts->position = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = several ? PyTuple_GetItem(key, i) : key;
        if (!is_array(item)) {
            if (!convert_selector(&parts->selectors[parts->count++], item)) return false;
        } else if (parts->array) {
            return PyErr_Format(PyExc_IndexError, "an index can have only one mask or array of indices") !=
                   NULL;
        } else {
            parts->array = item;
            parts->position = parts->count;
        }
    }
    return true;
}

/* Fills in the first two arguments of "index" and "assign_number". The second points into the key. */
static void describe_view(gt_value *args, PyObject *self, const Key *parts) {
    args[0] = (gt_value){.kind = GT_KIND_ARRAY, .pointer = array_of(self)};
    args[1] = (gt_value){.kind = GT_KIND_INTS, .pointer = parts->selectors, .integer = 4 * parts->count};
}

PyObject *tensor_get_item(PyObject *self, PyObject *key) {
    Key parts;
    if (!convert_key(&parts, key)) return NULL;
    if (parts.array) {
        PyObject *words = tuple_of((const int64_t *)parts.selectors, 4 * parts.count);
        return PyObject_CallMethod(self, "_pick", "ONi", parts.array, words, parts.position);
    }
    gt_value args[2];
    describe_view(args, self, &parts);
    return invoke("index", args, 2, KEEP_GIL);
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

static int call_to_assign(PyObject *self, const char *method, PyObject *key, PyObject *value) {
    PyObject *outcome = PyObject_CallMethod(self, method, "OO", key, value);
    Py_XDECREF(outcome);
    return outcome ? 0 : -1;
}

/* A number under a basic key goes straight to Go, which may decline it. Everything else is for _tensor.py. */
int tensor_set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    Key parts;
    gt_value args[3];
    bool is_number = convert_number(&args[2], value);
    if (is_number && store_element(array_of(self), key, &args[2])) return 0;
    if (!convert_key(&parts, key)) return -1;
    if (parts.array && parts.count > 0) {
        PyErr_SetString(PyExc_IndexError,
                        "to assign through a mask, it must be the whole index: t[mask] = number");
        return -1;
    }
    if (parts.array) return call_to_assign(self, "_assign_where", parts.array, value);
    if (is_number) {
        describe_view(args, self, &parts);
        PyObject *answer = invoke("assign_number", args, 3, KEEP_GIL);
        if (!answer) return -1;
        bool done = PyLong_AsLong(answer);
        Py_DECREF(answer);
        if (done) return 0;
    }
    return call_to_assign(self, "_assign", key, value);
}

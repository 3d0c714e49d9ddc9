/* Lists of Python's own numbers, as a tokenizer gives them. Checking their types in Python would cost as much
 * again as reading them. No Python code runs here, so the lists cannot change between the two passes. */
#include "module.h"

static Py_ssize_t length_of(PyObject *row) {
    return PyList_CheckExact(row) ? PyList_Size(row) : PyTuple_CheckExact(row) ? PyTuple_Size(row) : -1;
}

static bool read_integer(PyObject *number, int64_t *value) {
    if (!PyLong_CheckExact(number)) return false;
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return !overflow;
}

static bool read_float(PyObject *number, double *value) {
    int64_t whole;
    if (PyFloat_CheckExact(number)) {
        *value = PyFloat_AsDouble(number);
    } else if (read_integer(number, &whole)) {
        *value = (double)whole;
    } else {
        return false;
    }
    return true;
}

static bool read_rows(PyObject *rows, bool as_floats, void *values, int64_t *offsets) {
    Py_ssize_t count = PyList_Size(rows), at = 0;
    offsets[0] = 0;
    for (Py_ssize_t r = 0; r < count; r++) {
        PyObject *row = PyList_GetItem(rows, r);
        PyObject *(*item)(PyObject *, Py_ssize_t) = PyList_CheckExact(row) ? PyList_GetItem : PyTuple_GetItem;
        for (Py_ssize_t i = 0, length = length_of(row); i < length; i++, at++) {
            if (!(as_floats ? read_float(item(row, i), (double *)values + at)
                            : read_integer(item(row, i), (int64_t *)values + at))) {
                return false;
            }
        }
        offsets[r + 1] = at;
    }
    return true;
}

PyObject *pack_numbers(PyObject *Py_UNUSED(module), PyObject *rows) {
    Py_ssize_t count = PyList_Size(rows), total = 0;
    if (count < 0) return NULL;
    for (Py_ssize_t r = 0; r < count; r++) {
        Py_ssize_t length = length_of(PyList_GetItem(rows, r));
        if (length < 0) Py_RETURN_NONE;
        if (length > PY_SSIZE_T_MAX / 8 - total) return PyErr_NoMemory();
        total += length;
    }
    PyObject *values = PyByteArray_FromStringAndSize(NULL, 8 * total);
    PyObject *offsets = values ? PyByteArray_FromStringAndSize(NULL, 8 * (count + 1)) : NULL;
    PyObject *packed = NULL;
    if (offsets) {
        void *numbers = PyByteArray_AsString(values), *bounds = PyByteArray_AsString(offsets);
        const char *dtype = read_rows(rows, false, numbers, bounds)  ? "int64"
                            : read_rows(rows, true, numbers, bounds) ? "float64"
                                                                     : NULL;
        packed = dtype ? Py_BuildValue("OsO", values, dtype, offsets) : Py_NewRef(Py_None);
    }
    Py_XDECREF(values);
    Py_XDECREF(offsets);
    return packed;
}

/* A Tensor's operators. Between Tensors and Python's own numbers they go straight to Go. With anything else,
 * _operators.py decides who computes. */
#include "module.h"

typedef struct {
    const char *text;
    PyObject *object; /* made at first use */
} Name;

static bool is_ours(PyObject *operand) { return Py_TYPE(operand) == hooks.tensor_type || is_number(operand); }

/* Takes over the tuple of operands, which may be NULL. */
static PyObject *apply(Name *function, PyObject *operands, bool in_place) {
    static PyObject *in_place_option;
    if (!function->object) function->object = PyUnicode_FromString(function->text);
    if (!in_place_option) in_place_option = Py_BuildValue("(s)", "in_place");
    PyObject *args[] = {function->object, operands, Py_True};
    bool ready = operands && function->object && in_place_option;
    PyObject *result = ready ? compute(NULL, args, 2, in_place ? in_place_option : NULL) : NULL;
    Py_XDECREF(operands);
    return result;
}

static PyObject *binary(Name *function, PyObject *a, PyObject *b) {
    if (is_ours(a) && is_ours(b)) return apply(function, PyTuple_Pack(2, a, b), false);
    PyObject *tensor = Py_TYPE(a) == hooks.tensor_type ? a : b;
    return PyObject_CallMethod(tensor, "_operate", "sOO", function->text, a, b);
}

/* On NotImplemented Python goes on to the plain operator, and binds the name to its result. */
static PyObject *in_place(Name *function, PyObject *self, PyObject *other) {
    if (!is_ours(other)) Py_RETURN_NOTIMPLEMENTED;
    PyObject *view = apply(function, PyTuple_Pack(2, self, other), true);
    if (!view) return NULL;
    Py_DECREF(view);
    return Py_NewRef(self);
}

#define UNARY(slot, function)                                                                                \
    static PyObject *tensor_##slot(PyObject *self) {                                                         \
        static Name name = {function, NULL};                                                                 \
        return apply(&name, PyTuple_Pack(1, self), false);                                                   \
    }

#define BINARY(slot, function)                                                                               \
    static Name slot##_name = {function, NULL};                                                              \
    static PyObject *tensor_##slot(PyObject *a, PyObject *b) { return binary(&slot##_name, a, b); }          \
    static PyObject *tensor_inplace_##slot(PyObject *a, PyObject *b) { return in_place(&slot##_name, a, b); }

UNARY(negative, "negative")
UNARY(positive, "positive")
UNARY(absolute, "abs")
UNARY(invert, "bitwise_invert")
BINARY(add, "add")
BINARY(subtract, "subtract")
BINARY(multiply, "multiply")
BINARY(true_divide, "divide")
BINARY(floor_divide, "floor_divide")
BINARY(remainder, "remainder")
BINARY(and, "bitwise_and")
BINARY(or, "bitwise_or")
BINARY(xor, "bitwise_xor")

static Name power_name = {"pow", NULL};

static PyObject *tensor_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? binary(&power_name, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *tensor_inplace_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? in_place(&power_name, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *tensor_compare(PyObject *self, PyObject *other, int comparison) {
    static Name names[] = {
        [Py_LT] = {"less", NULL},      [Py_LE] = {"less_equal", NULL}, [Py_EQ] = {"equal", NULL},
        [Py_NE] = {"not_equal", NULL}, [Py_GT] = {"greater", NULL},    [Py_GE] = {"greater_equal", NULL},
    };
    return binary(&names[comparison], self, other);
}

#define SLOT(slot) {Py_nb_##slot, tensor_##slot}
#define SLOTS(slot) SLOT(slot), SLOT(inplace_##slot)

const PyType_Slot operator_slots[] = {
    SLOT(negative),   SLOT(positive),     SLOT(absolute),
    SLOT(invert),     SLOTS(add),         SLOTS(subtract),
    SLOTS(multiply),  SLOTS(true_divide), SLOTS(floor_divide),
    SLOTS(remainder), SLOTS(power),       SLOTS(and),
    SLOTS(or),        SLOTS(xor),         {Py_tp_richcompare, tensor_compare},
};

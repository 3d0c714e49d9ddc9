#include "module.h"

#include <dlfcn.h>
#include <sys/mman.h>

Hooks hooks;
gt_runtime *runtime;

bool load_runtime(void) {
    PyObject *outcome = PyObject_CallNoArgs(hooks.load);
    Py_XDECREF(outcome);
    return outcome != NULL;
}

static PyObject *refuse_library(const char *reason) {
    if (!gt_has_address_space()) return PyErr_Format(PyExc_MemoryError, "%s", GT_NO_ROOM_TO_START);
    return PyErr_Format(PyExc_OSError, "%s", reason);
}

static PyObject *attach(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    int in_child;
    if (!PyArg_ParseTuple(args, "yp", &path, &in_child)) return NULL;
    if (runtime && !runtime->dead) Py_RETURN_TRUE; /* another thread was quicker */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    gt_runtime *found = library ? dlsym(library, "gt_runtime_v1") : NULL;
    if (!found) return refuse_library(dlerror());
    runtime = found;
    runtime->in_child = in_child;
    return PyBool_FromLong(!runtime->dead);
}

/* Pythons that were built for an old glibc, as conda's are, have no os.memfd_create. */
static PyObject *memory_file(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    int descriptor = memfd_create("libgotensor.so", MFD_CLOEXEC);
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args) {
    if (!PyArg_ParseTuple(args, "O!O!OOOOOOO", &PyType_Type, &hooks.tensor_type, &PyType_Type,
                          &hooks.ndarray_type, &hooks.cuda_error, &hooks.axis_error, &hooks.load,
                          &hooks.run_foreign, &hooks.default_stream, &hooks.import_dlpack,
                          &hooks.export_dlpack)) {
        return NULL;
    }
    Py_INCREF(args); /* keeps the hooks alive for good */
    return init_exchange() ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"attach", attach, METH_VARARGS, NULL},
    {"memory_file", memory_file, METH_NOARGS, NULL},
    {"run", METHOD(run), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"run_linear", METHOD(run_linear), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"compute", METHOD(compute), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"run_after_releases", METHOD(run_after_releases), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"from_dlpack", METHOD(from_dlpack), METH_FASTCALL | METH_KEYWORDS,
     "from_dlpack($module, x, /, *, device=None, copy=None)\n--\n\n"
     "Share the memory of a DLPack producer or capsule, as the array API standard describes."},
    {"from_capsule", from_capsule, METH_VARARGS, NULL},
    {"from_ndarray", from_ndarray, METH_O, NULL},
    {"from_interface", from_interface, METH_VARARGS, NULL},
    {"pack_numbers", pack_numbers, METH_O, NULL},
    {"table_capsule", table_capsule, METH_VARARGS, NULL},
    {"know_torch", know_torch, METH_O, NULL},
    {"visit", METHOD(visit), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"current_framework", current_framework, METH_NOARGS, NULL},
    {"lend", lend, METH_VARARGS, NULL},
    {"to_capsule", to_capsule, METH_VARARGS, NULL},
    {"stop_releasing", stop_releasing, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gotensor._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *base = module ? new_tensor_type() : NULL;
    if (!base || PyModule_AddObjectRef(module, "TensorBase", base) < 0) Py_CLEAR(module);
    Py_XDECREF(base);
    return module;
}

"""DLPack's records in ctypes, to read gotensor's capsules and to make capsules of any kind."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
READ_ONLY, IS_COPIED = 1, 2
Deleter = ctypes.CFUNCTYPE(None, c_void_p)  # calling one releases the GIL

_TENSOR_FIELDS = [
    ("data", c_void_p),
    ("device_type", c_int32),
    ("device_id", c_int32),
    ("ndim", c_int32),
    ("code", c_uint8),
    ("bits", c_uint8),
    ("lanes", c_uint16),
    ("shape", POINTER(c_int64)),
    ("strides", POINTER(c_int64)),
    ("byte_offset", c_uint64),
]
_OWNER_FIELDS = [("manager", c_void_p), ("deleter", Deleter)]


class Legacy(ctypes.Structure):
    _fields_ = (*_TENSOR_FIELDS, *_OWNER_FIELDS)


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        *_OWNER_FIELDS,
        ("flags", c_uint64),
        *_TENSOR_FIELDS,
    )


_LAYOUTS = {b"dltensor": Legacy, b"dltensor_versioned": Versioned}
_NAMES = {layout: name for name, layout in _LAYOUTS.items()}
_USED_NAMES = {layout: b"used_" + name for name, layout in _LAYOUTS.items()}


def _python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_capsule = _python_function("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_get_pointer = _python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
_set_name = _python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, c_char_p)
name_of = _python_function("PyCapsule_GetName", c_char_p, ctypes.py_object)


def type_fields(dtype):
    dtype = np.dtype(dtype)
    code = 4 if dtype.name == "bfloat16" else {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[dtype.kind]
    return {"code": code, "bits": 8 * dtype.itemsize, "lanes": 1}


def peek(capsule):
    """Gives the capsule's record, and keeps the capsule alive with it."""
    name = name_of(capsule)
    record = _LAYOUTS[name].from_address(_get_pointer(capsule, name))
    record.capsule = capsule
    return record


def consume(capsule):
    """Takes the record over, as a consumer does. Pass it to delete() when done."""
    record = peek(capsule)
    _set_name(capsule, _USED_NAMES[type(record)])
    return record


def delete(record):
    record.deleter(ctypes.addressof(record))


_lent = {}


@Deleter
def _count_deletion(address):
    loan = _lent[address]
    loan.deletions += 1
    loan.owner = None


class Loan:
    """A capsule with the given fields, and a count of the calls of its deleter.

    It has no destructor, so every call is the consumer's. The record is never freed, so that a second call is
    counted too.
    """

    def __init__(self, data, shape, dtype, strides=None, *, versioned=True, owner=None, **fields):
        def integers(values):
            return None if values is None else (c_int64 * len(values))(*values)

        defaults = {"ndim": len(shape or ()), "device_type": CPU, "deleter": _count_deletion, "major": 1}
        self.record = (Versioned if versioned else Legacy)(
            data=data,
            shape=integers(shape),
            strides=integers(strides),
            **defaults | type_fields(dtype) | fields,
        )
        self.owner, self.deletions = owner, 0
        _lent[ctypes.addressof(self.record)] = self
        self.capsule = _new_capsule(ctypes.addressof(self.record), _NAMES[type(self.record)], None)

    @property
    def used(self):
        return name_of(self.capsule) == _USED_NAMES[type(self.record)]


class Producer:
    """Offers a loan through the protocol, and records the keywords of each request."""

    def __init__(self, loan):
        self.loan, self.requests = loan, []

    def __dlpack_device__(self):
        return self.loan.record.device_type, self.loan.record.device_id

    def __dlpack__(self, **keywords):
        self.requests.append(keywords)
        return self.loan.capsule

// What the driver says of an address.
#include "sim.h"

using namespace sim;

static Allocation* find_live(uintptr_t address) {
  Allocation* found = find_allocation(address, 1);
  return found && !found->freed ? found : nullptr;
}

static Allocation& find_or_fail(uintptr_t address) {
  if (!find_live(address)) throw CUDA_ERROR_INVALID_VALUE;
  return *find_live(address);
}

static void store_attribute(CUpointer_attribute attribute, void* value, uintptr_t address) {
  Allocation* found = find_live(address);
  int& number = *static_cast<int*>(value);
  uintptr_t& word = *static_cast<uintptr_t*>(value);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      number = !found ? 0 : found->kind == Memory::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: number = found && found->kind == Memory::managed; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: number = found ? found->context->ordinal : CU_DEVICE_INVALID; break;
    case CU_POINTER_ATTRIBUTE_CONTEXT: word = found && !found->pool ? uintptr_t(found->context) : 0; break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: word = found && found->kind != Memory::device ? address : 0; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: word = found ? found->base : 0; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: word = found ? found->size : 0; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: {
      CUcontext context = current_context();
      word = found && reachable(*found, context) ? address : 0;
      break;
    }
    default: require(false, CUDA_ERROR_NOT_SUPPORTED, "the attribute is not simulated");
  }
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
  DRIVER_CALL({
    for (unsigned i = 0; i < count; ++i) store_attribute(attributes[i], values[i], address);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  DRIVER_CALL({
    find_or_fail(address);
    store_attribute(attribute, value, address);
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  DRIVER_CALL({
    Allocation& found = find_or_fail(address);
    if (base) *base = found.base;
    if (size) *size = found.size;
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
  DRIVER_CALL({
    if (find_or_fail(uintptr_t(host)).kind == Memory::device) throw CUDA_ERROR_INVALID_VALUE;
    *address = uintptr_t(host);
  });
}

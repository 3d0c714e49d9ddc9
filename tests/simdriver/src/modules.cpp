// Modules, libraries and what can be asked about their kernels.
#include "modules.h"

#include "machine/tools.h"

namespace sim {
namespace {

constexpr int default_shared_limit = 48 << 10;

template <class Read>
std::string read_cubin(Read read) {
  std::string cubin = or_refuse(thread().call, CUDA_ERROR_INVALID_IMAGE, read);
  if (cubin.empty()) throw CUDA_ERROR_NO_BINARY_FOR_GPU;
  return cubin;
}

std::string cubin_in(const void* image) {
  return read_cubin([&] { return machine::cubin_for(image, settings().arch); });
}

std::string cubin_in_file(const std::string& path) {
  return read_cubin([&] { return machine::cubin_for(machine::read_file(path).c_str(), settings().arch); });
}

CUmodule load(std::string cubin) {
  static auto* const modules = new std::list<CUmod_st>;
  CUcontext context = current_context();
  if (!thread().foreign) count("module_loads");
  return or_refuse(thread().call, CUDA_ERROR_INVALID_IMAGE, [&] {
    return &modules->emplace_back(std::move(cubin), context, !thread().foreign || thread().testing);
  });
}

CUmodule module_of(CUlibrary library) {
  CUmodule& module = library->modules[current_context()];
  return module ? module : module = load(library->cubin);
}

CUfunction find_function(CUmodule module, const std::string& name) {
  auto found = module->cubin.kernels.find(name);
  if (found == module->cubin.kernels.end()) {
    if (!thread().foreign) flag("the module has no kernel %s", name.c_str());
    throw CUDA_ERROR_NOT_FOUND;
  }
  int fixed_bytes = found->second.shared_bytes - module->cubin.reserved_shared_bytes();
  CUfunc_st function{name, module, &found->second, nullptr, default_shared_limit - fixed_bytes};
  return &module->functions.try_emplace(name, function).first->second;
}

void find_variable(CUmodule module, const char* name, CUdeviceptr* address, size_t* size) {
  for (const machine::Symbol& symbol : module->cubin.symbols) {
    if (symbol.name != name || symbol.section == SHN_UNDEF) continue;
    if (address) *address = or_refuse(name, CUDA_ERROR_NOT_SUPPORTED, [&] { return module->address_of(symbol); });
    if (size) *size = symbol.size;
    return;
  }
  throw CUDA_ERROR_NOT_FOUND;
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  const machine::KernelInfo& kernel = *function->kernel;
  const machine::Cubin& cubin = function->module->cubin;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.shared_bytes - cubin.reserved_shared_bytes();
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return cubin.sections[cubin.find_section(".nv.constant3")].size;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.stack_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return kernel.registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return cubin.arch;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function->dynamic_shared_limit;
    default: return 0;
  }
}

void set_attribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) function->dynamic_shared_limit = value;
}

// Only threads limit how many blocks a simulated multiprocessor holds.
int resident_blocks(int threads) { return std::min(16, 2048 / std::max(threads, 1)); }

CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

}  // namespace

CUfunction resolve(CUfunction handle) {
  require(handle, CUDA_ERROR_INVALID_HANDLE, "the kernel is null");
  return handle->library ? find_function(module_of(handle->library), handle->name) : handle;
}

CUfunction find_probe(const char* name) {
  static auto* const libraries = new std::map<int, CUlib_st>;
  CUlib_st& probes = (*libraries)[settings().arch];
  if (probes.cubin.empty()) probes.cubin = cubin_in_file(SIM_PROBES + std::to_string(settings().arch) + ".cubin");
  return find_function(module_of(&probes), name);
}

}  // namespace sim

using namespace sim;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  DRIVER_CALL({ *module = load(cubin_in(image)); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  DRIVER_CALL({ *module = load(cubin_in(image)); });
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  DRIVER_CALL({ *module = load(cubin_in_file(path)); });
}

CUresult cuModuleUnload(CUmodule) { DRIVER_CALL({}); }

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  DRIVER_CALL({ *mode = CU_MODULE_LAZY_LOADING; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  DRIVER_CALL({
    current_context();
    *function = find_function(module, name);
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  DRIVER_CALL({ find_variable(module, name, address, size); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned, CUlibraryOption*,
                           void**, unsigned) {
  static auto* const libraries = new std::list<CUlib_st>;
  DRIVER_CALL({ *library = &libraries->emplace_back(CUlib_st{cubin_in(image)}); });
}

CUresult cuLibraryUnload(CUlibrary) { DRIVER_CALL({}); }

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  DRIVER_CALL({ *module = module_of(library); });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  DRIVER_CALL({
    find_function(module_of(library), name);
    CUfunc_st handle{name, nullptr, nullptr, library};
    *kernel = reinterpret_cast<CUkernel>(&library->kernels.try_emplace(name, handle).first->second);
  });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  DRIVER_CALL({ find_variable(module_of(library), name, address, size); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  DRIVER_CALL({ *function = resolve(as_function(kernel)); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice) {
  DRIVER_CALL({ *value = attribute_of(resolve(as_function(kernel)), attribute); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice) {
  DRIVER_CALL({ set_attribute(resolve(as_function(kernel)), attribute, value); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  DRIVER_CALL({ *value = attribute_of(resolve(function), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  DRIVER_CALL({ set_attribute(resolve(function), attribute, value); });
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache) {
  DRIVER_CALL({ resolve(function); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) {
  DRIVER_CALL({ *blocks = resident_blocks(threads); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction, int threads, size_t, unsigned) {
  DRIVER_CALL({ *blocks = resident_blocks(threads); });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, CUfunction function, CUoccupancyB2DSize, size_t,
                                          int thread_limit) {
  DRIVER_CALL({
    *threads = std::min<int>(resolve(function)->kernel->max_threads, thread_limit ? thread_limit : INT32_MAX);
    *blocks = resident_blocks(*threads) * settings().multiprocessors;
  });
}

// NVRTC asks for the driver's private cache of compiled code, and does without it.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

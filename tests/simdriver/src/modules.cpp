// Modules and launches. An image only says which kernels exist: what runs is their source, compiled by g++.
#include "executor.h"

// The entry points of the real PTX, which stand for those of the cubins built from the same source.
asm(".pushsection .rodata\n built_entries: .incbin \"entries.ptx\"\n .byte 0\n .popsection");
extern "C" __attribute__((visibility("hidden"))) const char built_entries[];

struct CUfunc_st {
  CUcontext context;
  unsigned param_bytes;
  const sim::Kernel* kernel = nullptr;
};

struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

namespace sim {

static auto& kernels() {
  static auto* const all = new std::map<std::string, const Kernel*>;
  return *all;
}

void register_kernel(const Kernel& kernel) { kernels()[kernel.name] = &kernel; }

void launch(const Kernel& kernel, unsigned blocks, unsigned threads, const void* params, CUstream stream) {
  require(blocks > 0 && blocks <= INT32_MAX, CUDA_ERROR_INVALID_VALUE, "the grid size is out of range");
  require(threads > 0 && threads <= std::min(kernel.max_threads, max_threads), CUDA_ERROR_INVALID_VALUE,
          "the block size is beyond the kernel's launch bound");
  require(kernel.param_bytes <= max_param_bytes, CUDA_ERROR_INVALID_VALUE, "the parameters are too large");
  auto first = static_cast<const Word*>(params);
  std::vector<Word> words(first, first + kernel.param_bytes / sizeof(Word));
  count("launches");
  enqueue(stream, kernel.name, [=, &kernel, context = stream->context] {
    begin_kernel_accesses(context);
    execute(kernel, blocks, threads, words);
    end_kernel_accesses();
  });
}

void launch_probe(const char* name, const void* params, CUstream stream) {
  launch(*kernels().at(name), 1, 64, params, stream);
}

}  // namespace sim

using namespace sim;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  static auto* const modules = new std::list<CUmod_st>;
  DRIVER_CALL({
    CUcontext context = current_context();
    auto text = static_cast<const char*>(image);
    if (!strncmp(text, "\177ELF", 4)) text = built_entries;
    require(strstr(text, ".entry"), CUDA_ERROR_INVALID_IMAGE, "neither a cubin nor PTX");
    *module = &modules->emplace_back();
    count("module_loads");
    for (; (text = strstr(text, ".entry")); ++text) {
      char name[256];
      unsigned bytes;
      std::string head(text, strnlen(text, 600));  // sscanf would measure all of the PTX
      if (sscanf(head.c_str(), ".entry %255[^(]( .param .align %*u .b8 %*[^[][%u]", name, &bytes) == 2) {
        (*module)->functions.emplace(name, CUfunc_st{context, bytes});
      }
    }
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  DRIVER_CALL({
    current_context();
    if (!module->functions.count(name) || !kernels().count(name)) {
      flag("kernel %s is not in both the PTX and the simulator's build", name);
      throw CUDA_ERROR_NOT_FOUND;
    }
    *function = &module->functions.at(name);
    (*function)->kernel = kernels()[name];
    require((*function)->param_bytes == (*function)->kernel->param_bytes, CUDA_ERROR_INVALID_IMAGE,
            "the parameter's size differs from the PTX");
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void** params, void** extra) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    require(function->context == current_context() && stream->context == function->context,
            CUDA_ERROR_INVALID_HANDLE, "the kernel or the stream is of another context");
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0,
            CUDA_ERROR_NOT_SUPPORTED, "only plain one-dimensional launches are simulated");
    require(!params && extra && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
                extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END,
            CUDA_ERROR_NOT_SUPPORTED, "only parameters in one buffer, followed by its size, are simulated");
    size_t bytes = *static_cast<size_t*>(extra[3]);
    if (bytes != function->param_bytes) {
      flag("%s was given %zu parameter bytes, not %u", function->kernel->name, bytes, function->param_bytes);
      throw CUDA_ERROR_INVALID_VALUE;
    }
    launch(*function->kernel, blocks, threads, extra[1], stream);
  });
}

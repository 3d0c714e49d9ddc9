//go:build cuda

// Defines every driver function as a hidden jump through a pointer, which load_driver fills in.
#include <dlfcn.h>

#define HIDDEN __attribute__((visibility("hidden")))

#if defined(__x86_64__)
#define JUMP(pointer) "jmp *" pointer "(%rip)"
#elif defined(__aarch64__)
#define JUMP(pointer) "adrp x16, " pointer "\n ldr x16, [x16, :lo12:" pointer "]\n br x16"
#endif

// Stands for what the driver lacks, or is not loaded yet.
static int not_supported(void) { return 801; }  // CUDA_ERROR_NOT_SUPPORTED

#define SYMBOL(name)                                                                                \
  HIDDEN __attribute__((used)) void *gotensor_##name = (void *)not_supported;                       \
  __asm__(".pushsection .text\n .globl " #name "\n .hidden " #name "\n .type " #name ", %function\n" \
          ".p2align 4\n" #name ": " JUMP("gotensor_" #name) "\n .popsection");
#include "symbols.h"
#undef SYMBOL

// Only the init function of gorgonia.org/cu calls this one.
HIDDEN int cuInit(unsigned flags) {
  (void)flags;
  return 0;
}

// Returns the result of the real cuInit, or -1 and the reason why there is no driver.
HIDDEN int load_driver(const char **reason) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  int (*initialise)(unsigned) = library ? (int (*)(unsigned))dlsym(library, "cuInit") : 0;
  if (!initialise) {
    *reason = dlerror();
    return -1;
  }
  void *found;
#define SYMBOL(name) \
  if ((found = dlsym(library, #name))) gotensor_##name = found;
#include "symbols.h"
  return initialise(0);
}

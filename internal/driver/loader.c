//go:build cuda

// Defines every driver function as a hidden jump through a pointer, which load_driver fills in.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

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

static int deinitialized(void) { return 4; }  // CUDA_ERROR_DEINITIALIZED

static pthread_rwlock_t exit_lock = PTHREAD_RWLOCK_INITIALIZER;
static pid_t loading_process;

HIDDEN void hold_exit(void) { pthread_rwlock_rdlock(&exit_lock); }
HIDDEN void allow_exit(void) { pthread_rwlock_unlock(&exit_lock); }

// The driver shuts down in an exit handler that cuInit registers, and any call after that is undefined. This
// handler is registered later, so it runs first.
static void disconnect(void) {
  if (getpid() != loading_process) return;  // a fork may have copied the lock while it was held
  pthread_rwlock_wrlock(&exit_lock);
#define SYMBOL(name) gotensor_##name = (void *)deinitialized;
#include "symbols.h"
#undef SYMBOL
  pthread_rwlock_unlock(&exit_lock);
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
  int result = initialise(0);
  if (result == 0) {
    loading_process = getpid();
    atexit(disconnect);
  }
  return result;
}

// The handles of modules and kernels. None is ever destroyed, since queued work and graphs outlive an unload.
#pragma once
#include "machine/module.h"

struct CUlib_st;

// A CUkernel is one of these too. It names a library in place of a module, and so works in any context.
struct CUfunc_st {
  std::string name;
  sim::machine::Module* module = nullptr;
  const sim::machine::KernelInfo* kernel = nullptr;
  CUlibrary library = nullptr;
  int dynamic_shared_limit = 0;
};

struct CUmod_st : sim::machine::Module {
  using Module::Module;
  std::map<std::string, CUfunc_st> functions;
};

struct CUlib_st {
  std::string cubin;
  std::map<CUcontext, CUmodule> modules = {};
  std::map<std::string, CUfunc_st> kernels = {};
};

namespace sim {

// Gives a function as it is, and for a CUkernel its function in the current context.
CUfunction resolve(CUfunction handle);
CUfunction find_probe(const char* name);

// Ends the driver call with the code if the body meets something that the interpreter cannot do. It is also printed,
// since a program that is not a test would show only the code.
template <class Body>
auto or_refuse(const std::string& subject, CUresult code, Body body) {
  try {
    return body();
  } catch (const machine::Unsupported& refusal) {
    fprintf(stderr, "simulated driver: %s: %s\n", subject.c_str(), refusal.problem.c_str());
    flag("%.150s: %s", subject.c_str(), refusal.problem.c_str());
    throw code;
  }
}

}  // namespace sim

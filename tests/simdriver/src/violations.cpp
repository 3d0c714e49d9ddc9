// Misuses, kept for a test to take. Those that none takes are also kept in a file, for tests/simdriver/run.
#include <unistd.h>

#include <cstdarg>

#include "sim.h"

namespace sim {
namespace {

constexpr size_t max_violations = 100;

const char* report_folder() { return getenv("GOTENSOR_SIM_REPORTS"); }

// Written at each change, since a process may end without running any handler.
void report() {
  if (!report_folder()) return;
  std::string path = report_folder() + ("/" + std::to_string(getpid()));
  FILE* file = fopen(path.c_str(), "w");
  if (!file) return perror(path.c_str());
  for (const std::string& violation : state().violations) fprintf(file, "%s\n", violation.c_str());
  fclose(file);
}

}  // namespace

void flag(const char* format, ...) {
  if (state().violations.size() == max_violations) return;
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  state().violations.push_back(text);
  report();
}

void require(bool condition, CUresult code, const char* problem) {
  if (condition) return;
  flag("%s: %s", thread().call, problem);
  throw code;
}

std::string take_violation() {
  auto& violations = state().violations;
  if (violations.empty()) return "";
  std::string oldest = violations.front();
  violations.erase(violations.begin());
  report();
  return oldest;
}

void shut_down_at_exit() {
  static const pid_t owner = getpid();
  atexit([] {
    if (getpid() != owner) return;
    {
      std::lock_guard guard(state().lock);
      state().exited = true;
      if (!report_folder()) return;
      // Work is checked only when it runs.
      for (CUctx_st& context : state().contexts) run_until(all_work(&context));
    }
    usleep(50'000);  // long enough for a thread that still polls to show itself
  });
}

}  // namespace sim

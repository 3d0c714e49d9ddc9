// What tests can change about the simulator. Each starts from GOTENSOR_SIM_<NAME>, if that is set.
#pragma once
#include <cstdint>
#include <string>

// Each setting's name and default. docs/simulated-driver.md says what they do.
#define SIM_SETTINGS(X) \
  X(arch, 90)           \
  X(multiprocessors, 2) \
  X(races, 0)           \
  X(one_block, 0)       \
  X(count_sectors, 0)   \
  X(hold, 0)            \
  X(lag_ms, 20)         \
  X(fail, 0)            \
  X(fail_background, 0) \
  X(fail_queries, 0)    \
  X(old_driver, 0)      \
  X(no_pools, 0)        \
  X(peer_access, 1)     \
  X(trace, 0)

namespace sim {

struct Settings {
#define DECLARE(name, value) int64_t name = value;
  SIM_SETTINGS(DECLARE)
#undef DECLARE

  static Settings from_environment();
  int64_t* find(const std::string& name);
};

Settings& settings();

}  // namespace sim

#include "settings.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace sim {

static void read_variable(std::string name, int64_t& setting) {
  std::transform(name.begin(), name.end(), name.begin(), toupper);
  name = "GOTENSOR_SIM_" + name;
  const char* text = getenv(name.c_str());
  if (!text || !*text) return;
  char* end;
  setting = strtoll(text, &end, 10);
  if (!*end) return;
  fprintf(stderr, "simulated driver: %s is \"%s\", and must be an integer\n", name.c_str(), text);
  _Exit(2);
}

Settings Settings::from_environment() {
  Settings read;
#define READ(name, value) read_variable(#name, read.name);
  SIM_SETTINGS(READ)
  return read;
}

int64_t* Settings::find(const std::string& wanted) {
#define FIND(name, value) \
  if (wanted == #name) return &name;
  SIM_SETTINGS(FIND)
  return nullptr;
}

Settings& settings() {
  static Settings current = Settings::from_environment();
  return current;
}

}  // namespace sim

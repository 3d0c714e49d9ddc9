// How often each instruction of each launch is issued.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "lanes.h"

namespace sim::machine {

// By all the warps of the running launch, for each of its instructions.
inline auto& issues = *new std::vector<u64>;

// While a test keeps a profile, a launch adds the line "kernel blocks", and then a line "issues instruction" that
// starts with a space for each instruction that it issued.
inline auto& profile = *new std::optional<std::string>;

}  // namespace sim::machine

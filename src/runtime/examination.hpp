// Runs a small network whose results are exact, to see whether a device can be trusted with its kernels.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>

#include "clinfer/network.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {

struct examination {
  std::string name;
  topology description{};  // Its inputs have fixed layouts, and get small integers.
  build_options options{};
  program_hooks hooks{};
  // Why the prepared network's results would prove nothing, if so.
  std::function<std::optional<std::string>(network&)> objection{};
};

struct verdict {
  std::string key;  // The name, and a digest of the kernels: a check vouches for no other sources.
  std::optional<std::string> fault;
};

// Their products and sums are exact in f16 and f32, so a result must match the host's to the bit.
memory small_integers(const layout& description, std::minstd_rand& generator);

// A passed check is remembered with the engine's kernels. `known_good` are the keys of those that came
// with a model.
verdict examine(const engine& device, const examination& exam, std::span<const std::string> known_good);

}  // namespace clinfer

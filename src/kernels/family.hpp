// A family is one way to write kernels for some kinds of step. It has its own configs, its reasons to refuse
// them, its estimate of their cost and its source; families/families.hpp lists them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/tuning.hpp"
#include "core/launch.hpp"
#include "graph/schedule.hpp"
#include "kernels/matrix_cores.hpp"

namespace clinfer::kernels {

// One of a kernel launch's numbers that follows the shapes.
struct varying_number {
  enum class kind : std::uint8_t { argument, groups };
  kind what;
  std::size_t index;  // Of the argument, or of the grid's dimension.
  extent value;
};

struct named_launch {
  std::string name;
  launch work;  // For the example.
  std::vector<varying_number> varying{};
};

struct lowered_step {
  std::vector<named_launch> launches;
  extent workspace_bytes = 0;
  extent zeros_bytes = 0;
  double operations = 0;  // For the example.
  bool reads_seed = false;
};

// One way to run a step. If the step's sizes vary, what a family offers must not depend on their example, and
// its order of sums for a shape must be one that the family also offers for that shape alone.
struct candidate {
  kernel_options options;
  std::function<lowered_step(const step&, const device_caps&)> lower;
  // An estimate that is good for comparing candidates, and no more. A family that makes none lists its best
  // first.
  double cycles = 0;
  // How it adds up its terms, for the example. Candidates that say the same give the same bits.
  std::string sum_order{};
  // Ranks the candidates of an interim step. It is the same for all steps, so that they tend to choose alike.
  std::int64_t code_size = std::numeric_limits<std::int64_t>::max();

  std::optional<matrix_core> core() const;
};

using chooser = std::function<std::size_t(const step&, std::span<const candidate>)>;

// What the families may use.
struct selector {
  device_caps device;
  // The cores that may multiply floats, and bytes.
  std::vector<matrix_core> cores{};
  std::vector<matrix_core> integer_cores{};
  // If it is among those, it is used wherever it applies, whatever it costs.
  std::optional<matrix_core> preferred{};
  // If set, it picks among a step's candidates.
  chooser choose{};

  // The one that products of floats use, where it applies.
  matrix_core first_core() const;
  // Whether products want their tensors in blocks of 16 features, for Intel's block reads.
  bool reads_blocks() const { return first_core() == matrix_core::sub_group; }
};

// What a family can do for a step. Its candidates may repeat themselves.
struct offer {
  struct refusal {
    std::optional<matrix_core> core;
    std::string reason;
  };

  std::vector<candidate> candidates{};
  std::vector<refusal> refusals{};  // The first for each core.

  void refuse(std::optional<matrix_core> core, std::string reason);
  // Whether the selector has this core for such products. It is refused if only the device has.
  bool admits(const selector& choices, matrix_core core, data_types product_type);
};

// A small convolution by which a family's kernel for a vendor's core is checked on the user's device.
struct probe {
  std::int64_t features;  // In floats.
  std::int64_t outputs;
  kernel_options options;
  // If the core can do without this family: the capability that the family rests on, and its name.
  bool device_caps::* capability = nullptr;
  std::string_view capability_name{};
};

struct family {
  std::string_view name;
  bool (*serves)(const step&);
  offer (*offer_for)(const step&, const selector&);
  std::optional<probe> (*probe_for)(matrix_core, const device_caps&) = nullptr;
  // Whether it is asked about products by weights that have an encoding.
  bool decodes = false;
};

}  // namespace clinfer::kernels

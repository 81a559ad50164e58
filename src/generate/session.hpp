// One call of a generator.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/generate.hpp"
#include "generate/token_graph.hpp"

namespace clinfer::generating {

struct decoder {
  struct started_run {
    event done;
    std::int64_t past_length;
  };

  network runner;
  decoder_traits traits;
  std::optional<std::int64_t> context_length;
  std::int64_t piece_length;
  std::optional<started_run> last_run{};
};

std::vector<token_list> answer(decoder& model, std::span<const token_list> prompts,
                               const generate_options& options);

}  // namespace clinfer::generating

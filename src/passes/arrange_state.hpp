// A state that grows is stored with that axis outermost. Its strides then depend neither on its length nor on
// the room that it has, and the old value is the beginning of the next.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer::passes {

struct state_form {
  std::size_t input = 0;   // Among the program's.
  std::size_t output = 0;  // The same, of its next value.
  std::size_t rank = 0;
  bool is_cache = false;  // As in `plan_output`.
  std::optional<std::size_t> growing_axis{};

  // For each stored axis, the one that the model knows it as, and the reverse.
  std::vector<std::size_t> stored_order() const;
  std::vector<std::size_t> declared_order() const;
};

// What the nodes of `from_topology` between an input and an output show.
state_form find_state_form(const graph& network, std::size_t input, std::size_t output, std::size_t rank);

// The graph that takes and gives its states as they are stored.
graph arrange_state(const graph& network, std::span<const state_form> states);

}  // namespace clinfer::passes

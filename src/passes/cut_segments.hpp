// Cuts a program where the host must wait for a value or decide something.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer::passes {

struct cut_program {
  // The program's inputs and outputs, constants, segment nodes and the primitives that steer. Among those are
  // branches, and concatenations of the results of many segments.
  graph host;
  // For each, one plan runs all of it once the values of its bound inputs are known.
  std::vector<graph> segments;
  // The segment that every run needs, and that reads nothing but the program's inputs.
  std::optional<std::size_t> first;
};

// Nothing if one plan can do all of it.
std::optional<cut_program> cut_segments(const graph& program, std::span<const input_layout> inputs);

// The program as far as its first segment goes, with all its inputs.
graph up_to_first_cut(const graph& program, std::span<const input_layout> inputs);

}  // namespace clinfer::passes

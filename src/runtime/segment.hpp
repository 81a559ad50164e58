// A part of a program that one plan can run. Most programs are one segment.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/specialiser.hpp"

namespace clinfer {

struct segment {
  enum class role : std::uint8_t {
    whole,
    first,   // Of a program that is cut. Its sizes follow from those of the inputs.
    later,   // Its sizes may follow from data, so to bake them in would not pay.
    copier,  // It gives its one input another place or format.
  };

  segment(detail::program_state& owner, role kind, graph nodes, std::vector<primitive_id> inputs,
          std::vector<passes::plan_output> wanted);

  bool has_bound_inputs() const { return std::ranges::count(input_is_bound, true) != 0; }
  bool is_worth_specialising() const { return part == role::whole || part == role::first; }

  detail::program_state& program;
  const role part;
  const graph network;
  const std::vector<primitive_id> input_ids;
  const std::vector<bool> input_is_bound;
  const std::vector<passes::plan_output> outputs;

  // Last, as its thread uses all the rest until it is destroyed.
  plan_cache plans{*this};
  specialiser background{plans};
};

// Gives a program its segments, and if there are several the graph that the host walks.
void add_segments(detail::program_state& program, graph network);

}  // namespace clinfer

// All that distinguishes one plan of a program from another.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clinfer/program.hpp"
#include "passes/pipeline.hpp"
#include "runtime/choices.hpp"

namespace clinfer {

struct segment;

// The nodes of a program that have moved to f32 since they overflowed f16.
struct widening {
  std::set<std::string> labels;
  bool is_total = false;  // Moving those did not help, so all have moved.
};

struct plan_key {
  std::vector<passes::plan_input> inputs;
  std::vector<passes::plan_output> outputs;
  std::optional<kernel_choices> trial{};      // The tuner's, in place of the program's.
  std::shared_ptr<const widening> widened{};  // Null if no node has moved.
  bool may_chain = true;                      // Unless the driver has ruled out the kernels of a chain.
  bool operator==(const plan_key&) const = default;
};

// A key's symbols are the sizes of its symbolic axes and the symbolic integers of its bound inputs, from 2
// on. An axis of 1 broadcasts and one of 0 has no work, so those make other plans.
struct symbolic_key {
  plan_key pattern;  // With 2 for each symbol.
  std::vector<std::int64_t> symbols;
};
symbolic_key split_symbols(plan_key key);

// The key's inputs, with a symbol of the table for each of its symbols, in the same order.
std::vector<passes::plan_input> with_symbols(const segment& owner, const plan_key& key,
                                             symbol_table& symbols);

// The key with each symbolic axis at least 2, where its bounds allow.
plan_key with_all_axes_varying(const segment& owner, plan_key key);

}  // namespace clinfer

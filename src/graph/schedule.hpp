// What the passes hand to the kernels: fused steps over views of buffers, with no trace of the graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "clinfer/primitives.hpp"
#include "core/host_tensor.hpp"
#include "core/launch.hpp"
#include "core/view.hpp"
#include "core/weight_encoding.hpp"
#include "ops/size_table.hpp"

namespace clinfer {

// A range of device memory. Its place in `schedule::storages` is the slot by which launches name it.
struct storage {
  enum class owner : std::uint8_t {
    workspace,  // Scratch space, which every step may overwrite.
    zeros,      // Holds zeros between launches.
    report,     // A word for each of the schedule's checks.
    seed,       // 64 random bits, new in each run.
    input,
    output,
    weights,
    constant,
    table,  // The host fills it in for each new shape.
    arena,
  };
  struct table_of_sizes {
    ops::size_table elements;
    value_type value;
  };

  owner kind;
  std::size_t index = 0;                // Which input, output or weights.
  extent bytes = 0;                     // In the arena.
  std::optional<host_tensor> values{};  // Of a constant.
  std::optional<table_of_sizes> table{};
};

inline constexpr std::size_t workspace_slot = 0;
inline constexpr std::size_t zeros_slot = 1;
inline constexpr std::size_t report_slot = 2;
inline constexpr std::size_t seed_slot = 3;

// A fault that only a run can find. A kernel that meets it sets the check's word in the run's report: to the
// index that is out of range, or else to 1.
struct fault_check {
  enum class kind : std::uint8_t { index, start, division_by_zero, overflow };

  kind fault;
  std::vector<std::string> labels;  // Of the nodes that are to blame.
  extent axis_size = 0;
  extent lowest_index = 0;
};

// A place in `schedule::checks`.
using check_id = std::size_t;

struct slot_offset {
  std::size_t slot = 0;
  extent bytes = 0;
};

struct operand {
  std::size_t slot = 0;
  data_types type = data_types::f32;  // As stored.
  view elements;
  // Packed weights: the innermost axis is filled up with zeros to a whole block or vector.
  bool has_zero_tail = false;
  bool is_constant = false;  // No launch of a run writes it.
  // The steps that computed it. Every reader has a copy, so a long concatenation lists only its first.
  std::vector<std::size_t> writers{};
  static constexpr std::size_t most_writers = 128;
  std::optional<weight_encoding> encoding{};  // Of packed weights in blocks.
};

// One value in a step's expression, at one point of the step's space.
struct term {
  struct anchor_result {
    bool is_twin = false;  // The product by the step's `twin_weights`.
  };
  struct read {
    std::size_t operand;
  };
  // Reads an operand at a further offset: the term's inputs are coordinates on the `indexed` axes.
  struct lookup {
    std::size_t operand;
    std::vector<view_axis> indexed;
    bool wraps = true;  // As in `take`.
  };

  // A `host_tensor` has one element. A `reduce` runs over the step's reduced axes.
  std::variant<anchor_result, read, lookup, host_tensor, activation, eltwise, select, reorder, quantize,
               reduce>
      kind;
  std::vector<std::size_t> inputs{};  // Earlier terms.
  data_types type = data_types::f32;
  // A lookup has one for each input, unless that is known to be in range. A function of integers may have one
  // for its divisor, and a read one for infinities, where a library has rounded the operand.
  std::vector<std::optional<check_id>> checks{};
};

// One fused kernel: for each point of `space`, it stores the last term in `result`.
struct step {
  std::vector<std::string> labels;
  extents space;

  // The primitive that has a kernel of its own. The terms are its epilogue, or if it stands alone just its
  // result.
  std::optional<primitive> anchor;
  std::vector<operand> anchor_inputs;
  data_types product_type = data_types::f32;  // What a product may round its operands to; i8 for any bytes.
  // The step that gives the first of those inputs within this one's kernel, so that it is never stored.
  std::shared_ptr<const step> producer{};
  // Weights like a product's own, by which it multiplies its first input too, as for a gate.
  std::optional<operand> twin_weights{};

  // In attention the terms give scores, and their softmax over the last axis weighs the anchor's third input.
  // That and the second may have fewer heads than the space. Any lengths are a fourth.
  struct weighted_sum {
    // Up to so many queries, kernels read the keys and values as they are stored.
    static constexpr std::int64_t few_queries = 16;

    bool zeroes_masked_rows = false;  // Only those whose scores are all -infinity.
    // Its scale and its soft cap come before the terms. They do not apply to the keys that it hides.
    clinfer::attention rule{.scale = 1};
  };
  std::optional<weighted_sum> attention;

  std::vector<std::size_t> reduced_axes;
  // Broadcast to `space`. One may lie where the result does, so a kernel must store each point only once.
  std::vector<operand> operands;
  std::vector<term> terms;
  operand result;  // Of the shape `space`, or with size 1 on the reduced axes; or the weighted sums.
  std::optional<std::size_t> origin;  // Of the node that `result` is the value of.

  // The result of a step without anchor or reduction may lie further along an axis, by as many places as an
  // operand says. The axis's size is the number of such choices.
  struct displacement {
    std::size_t operand;
    view_axis axis;
    check_id check;
  };
  std::optional<displacement> displaced{};
  // Further steps without anchor or reduction that share its launch. None touches what another writes.
  std::vector<step> siblings{};
  // A product's siblings are *followers*, and may read its result. The points of one, in the order of `axes`,
  // belong to `count` neighbouring columns of each row, and are run by the work-group that has those.
  struct follower {
    std::vector<std::size_t> axes;
    std::int64_t first = 0;
    std::int64_t count = 0;
    bool reads_product = true;
    // If a point reads a second column too, as in a rotary embedding. Runs of so many columns are then
    // paired, from the product's first column on.
    std::int64_t pair_distance = 0;
  };
  std::optional<follower> follows{};

  std::optional<check_id> index_check{};    // Of an anchor that takes indices.
  std::optional<check_id> product_check{};  // For overflow, in what a product rounds to f16 on its way.
  std::optional<check_id> result_check{};   // For overflow, if the compiler chose f16 for the result.
  slot_offset report{report_slot};
  // Where its kernel may describe tensors to the copy engine. No other step touches it, so that can happen
  // while the launch before still runs.
  slot_offset tensor_maps{};

  // Where its sizes were varying, how it had to add up its terms for these: as in `kernels::candidate`.
  std::optional<std::string> sum_order{};
  // Whether its kernel should be quick to build and shared with other steps, rather than quick to run.
  bool is_interim = false;

  // For the cache's sake alone: whether to work from the end, whether the step that gives its input leaves
  // the memory idle, and the bytes of the next product's weights.
  bool runs_backwards = false;
  bool follows_attention = false;
  std::optional<operand> next_weights{};

  // Itself, and then its siblings.
  std::vector<const step*> parts() const;
  // Whether its producer is a product: before a window, or before a second product.
  bool is_chain() const { return producer && producer->anchor; }
  step without_producer() const;
  // Whether any size or stride does.
  bool varies() const;
  // Whether any term or tensor is in f64.
  bool has_doubles() const;
  // Its result, all the stored tensors that this depends on, and then the same for each sibling.
  std::vector<const operand*> tensors() const;
  // Of those, for the example.
  double bytes_moved() const;
  // An anchor's first input, or else the largest operand. Null if it reads nothing.
  const operand* main_input() const;
};

// How a plan gives a state its next value.
struct state_step {
  enum class kind : std::uint8_t {
    extends,     // The output must begin with the old value, which stays as it is.
    overwrites,  // The same, but the run writes into that too.
    replaces,    // The output must lie apart from the old value.
  };

  kind change;
  data_types type;  // As the output is stored.
};

struct schedule {
  std::vector<storage> storages;
  std::vector<step> steps;
  std::vector<fault_check> checks{};  // In the order in which a run makes them.
  std::vector<state_step> states{};   // For each output that is the next value of one.
};

// Has each step start at the end of its input that was written last, which a GPU's cache still holds.
void alternate_directions(schedule& work);

// After steps have moved: `new_places` has the place of each former one.
void renumber_writers(step& work, std::span<const std::size_t> new_places);

// A step that copies, converting between the two operands' types of one kind.
step copy_step(const operand& source, const operand& destination, std::vector<std::string> labels);

}  // namespace clinfer

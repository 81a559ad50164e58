// What each primitive means: its checks and shape rule, its host reference, and its definition in simpler
// primitives. Errors are `invalid_input` or `unsupported`; the caller adds the node's name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/primitives.hpp"
#include "core/host_tensor.hpp"
#include "core/view.hpp"
#include "ops/size_table.hpp"

namespace clinfer::ops {

std::string_view name_of(const primitive& operation);

template <class... Kinds>
bool is_among(const primitive& operation) {
  return (std::holds_alternative<Kinds>(operation) || ...);
}

// Whether it is part of a loop, or works on sequences or on absence. No plan holds such a primitive.
bool steers(const primitive& operation);
// Whether every element of the result is a copy of an operand's.
bool only_moves(const primitive& operation);
void check_operand_count(const primitive& operation, std::size_t inputs);

// How many leading inputs are operands; any after them are bound. SIZE_MAX if it has no bound inputs.
std::size_t operand_limit(const primitive& operation);
// The primitive with the values of its bound inputs moved into its attributes.
primitive bind(const primitive& operation, std::span<const host_tensor> bound_inputs);

// Whether the bound input at this place among them may be sizes that vary. Such an input cannot move into an
// attribute: `bind` gets an empty tensor in its place, and all bound inputs stay with the primitive.
bool may_vary(const primitive& operation, std::size_t bound_input);

// The functions below take a bound primitive and its operands, and then any bound inputs that have stayed.

value_type infer(const primitive& operation, std::span<const value_type> inputs);
// Whether `evaluate` gives what a run would; constant folding must ask.
bool has_reference(const primitive& operation);
// The host reference: plain loops, with sums in double precision. It checks as `infer` does, and refuses an
// index that is out of range. The result may share its elements with an input.
host_tensor evaluate(const primitive& operation, std::span<const host_tensor> inputs);
// The same for a primitive that is not bound yet, with all its inputs.
host_tensor bind_and_evaluate(const primitive& operation, std::span<const host_tensor> inputs);

// The words for these faults, wherever they are found.
std::string index_out_of_range(std::int64_t index, std::int64_t axis_size, std::int64_t lowest);
std::string start_out_of_range(std::int64_t start, std::int64_t last_start);
inline constexpr std::string_view division_by_zero = "an integer is divided by zero";

// Receives a primitive's definition. What is added to it is folded and expanded in turn.
class builder {
 public:
  using value = std::size_t;

  virtual value add(const primitive& operation, const std::vector<value>& inputs) = 0;
  virtual value constant(const host_tensor& values) = 0;
  // A constant, unless the shape or the table's sizes vary.
  virtual value table(const size_table& elements, const value_type& result) = 0;
  virtual value_type type_of(value which) const = 0;
  // The elements, if they are known on the host.
  virtual std::optional<host_tensor> known(value which) const = 0;

 protected:
  ~builder() = default;
};

// Defines a primitive by simpler ones, or gives nothing if it is already one of the core:
//   - convolution without bias, which pads floats with zeros; gemm of two operands of rank 2 or more, floats
//     or bytes, with default attributes; max and average pooling that is not global
//   - activation by a row of functions.hpp, select, reorder, quantize of one input, and eltwise of two inputs
//   (for pow, of one type)
//   - reduce of numbers by sum, product, max or min that keeps its dimensions and propagates NaN, over
//     sorted, non-negative axes whose sizes are not 1
//   - take, top_k, cumulative_sum and scatter along non-negative axes; scatter's updates have its data's
//     type, and booleans are only assigned
//   - roi_pooling, roi_align, box_suppression, recurrence, bit_cast, custom, non_zero of a boolean vector,
//   token_choice, and a random_tensor that varies
//   - attention that gives its output, not in f64, with heads up to 256 wide
//   - concatenation of one type along a non-negative axis, and the views: reshape, permute, crop, broadcast
//   - cache_update of one type along a non-negative axis, which neither lengthens nor wraps
// No primitive of the core tells u64 from i64.
// Reorder aside, every operand and result in the core has elements.
// A definition stays in f32 between its first and last step where f16 could overflow. A product that is only
// followed by a bias keeps its operands' types, so that it can run on matrix cores.
std::optional<builder::value> expand(const primitive& operation, builder& graph,
                                     std::span<const builder::value> inputs);

// What the compiler may do with a primitive of the core.
enum class role : std::uint8_t {
  pointwise,  // Each element depends on the same element of its broadcast inputs.
  reduction,
  view,  // It moves no data if `apply_view` succeeds.
  concatenation,
  product,     // A kernel of its own that takes an epilogue; its second input is its weights.
  anchor,      // Any other kernel that takes an epilogue.
  lookup,      // Pointwise in all inputs but the first, which it reads from memory.
  standalone,  // A kernel of its own without an epilogue, whose inputs may be any unblocked views.
};
role role_of(const primitive& operation);

// The view of the result, given the view of the first input. Empty if the elements have to be copied.
std::optional<view> apply_view(const primitive& operation, std::span<const value_type> inputs,
                               const view& input);

}  // namespace clinfer::ops

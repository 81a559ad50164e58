// The compiler's stages: one for a program, and then for each plan one that rewrites the graph
// and one that schedules it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/layout.hpp"
#include "graph/graph.hpp"
#include "graph/run_value.hpp"
#include "graph/schedule.hpp"

namespace clinfer::passes {

// All that the passes know of the device and the options.
struct target {
  bool is_cpu = false;
  int vector_width = 1;
  data_types precision = data_types::f32;
  bool optimize = true;
  std::set<std::string> kept_in_f32{};  // Labels.
  bool reads_blocks = false;            // Whether products are for Intel's block reads.
  bool blocks_features =
      is_cpu || reads_blocks;  // Whether convolutions keep them in blocks, or else innermost.
  bool has_doubles = true;

  bool keeps_in_f32(const node& which) const;
};

struct packed_weights {
  data_types type;
  view elements;
  bool has_zero_tail = false;  // As in `operand`.
  std::optional<weight_encoding> encoding{};
};

// Takes weights for a buffer of `size` elements, which is zero wherever they do not lie, and returns their
// index. `values` may be deferred, and of another type. Under an encoding they are the buffer itself, a
// record to a row.
using weights_sink =
    std::function<std::size_t(const packed_weights&, std::int64_t size, const host_tensor& values)>;

// It is called after each pass that has run, and can ask for the IR as text. With one, the passes' types and
// shapes are verified too.
using pass_observer = std::function<void(std::string_view pass, const std::function<std::string()>& listing)>;

// In their order.
std::vector<std::string> pass_names();

// The result shares no elements with `network`.
graph compile_program(graph network, const target& device, const weights_sink& keep,
                      const pass_observer& observer = {});

// Whether it computes with integers, and so may have products of integers.
bool is_quantised(const graph& program);

// Which of a program's `count` inputs decide a shape by their values.
std::vector<bool> find_bound_inputs(const graph& program, std::size_t count);

struct plan_input {
  layout description;
  std::optional<host_tensor> values{};  // Of a bound input.
  std::optional<value_type> varying{};  // Both as formulas, if the plan is to serve others too.
  // The axes that it should serve other sizes of, or for a bound input the elements.
  place_mask symbolic = 0;
  bool is_halved = false;  // A state of f32 that is stored in 16 bits.

  bool operator==(const plan_input& other) const;
};

// How the user wants an output.
struct plan_output {
  primitive_id id;
  clinfer::format format{};
  padding margins{};
  std::optional<eltwise_mode> saver{};  // Combines what its memory holds with the result.
  // If it is the next value of a state, that input. The plan may then update it in place.
  std::optional<std::size_t> state{};
  // Whether that state only keeps what it is given. It may then be stored in the precision's type.
  bool is_cache = false;

  bool operator==(const plan_output&) const = default;
};

struct plan_request {
  target device;
  std::span<const packed_weights> weights;
  std::span<const plan_input> inputs;
  std::span<const plan_output> outputs;
  pass_observer observer{};
  symbol_table* symbols = nullptr;  // Of the inputs that vary.
};

// Throws what `compile_graph` would about types and shapes, at a fraction of the cost.
void check_shapes(const graph& program, std::span<const plan_input> inputs);

// Core primitives with shapes, ready to be fused.
graph compile_graph(const graph& program, const plan_request& request);
schedule compile_schedule(const graph& network, const plan_request& request);

// The layout of an output of this type and shape.
layout layout_of(const plan_output& output, data_types type, const tensor& shape);

}  // namespace clinfer::passes

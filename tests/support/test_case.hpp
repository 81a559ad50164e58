// A small topology with values for its inputs, and what the host reference and the compiler make of it.
#pragma once

#include <limits>
#include <map>
#include <random>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"
#include "core/launch.hpp"
#include "graph/schedule.hpp"
#include "kernels/selector.hpp"
#include "passes/pipeline.hpp"

namespace clinfer::test {

using enum data_types;
using tensor_map = std::map<primitive_id, host_tensor>;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

host_tensor of(data_types type, const tensor& shape, const std::vector<double>& values);

// Nodes are named after their kind and place, as in "input0" and "convolution2".
class test_case {
 public:
  // `floats` is the type of the tensors that are given by their shape alone.
  explicit test_case(data_types floats = f32) : floats_(floats) {}

  // The same values in every run and on every machine.
  host_tensor random(data_types type, const tensor& shape, double low = -1, double high = 1);

  primitive_id input(const host_tensor& values, format order = {}, const padding& margins = {});
  primitive_id input(const tensor& shape, format order = {}, const padding& margins = {});
  primitive_id constant(const host_tensor& values);
  primitive_id constant(const tensor& shape);
  // Scaled so that a sum over all but the first axis keeps the size of its terms.
  primitive_id weights(const tensor& shape);

  primitive_id add(const primitive& operation, const std::vector<primitive_id>& inputs);
  primitive_id add(activation_func function, const primitive_id& input);
  primitive_id add(eltwise_mode mode, const std::vector<primitive_id>& inputs);
  void output(const primitive_id& id) { description_.output(id); }

  // The same nodes on other inputs, whose axes are all symbolic.
  test_case with_symbolic_inputs(tensor_map values) const;

  const topology& description() const { return description_; }
  const tensor_map& inputs() const { return inputs_; }
  // In their declared formats.
  std::map<primitive_id, memory> input_memory() const;
  // The host reference's value of a node. It owes nothing to the passes.
  const host_tensor& expected(const primitive_id& id) const;

 private:
  primitive_id next_id(std::string_view kind) const;

  data_types floats_;
  std::mt19937 generator_;  // NOLINT(cert-msc*): tests must repeat
  topology description_;
  tensor_map inputs_;
  mutable tensor_map values_;  // Those that have been asked for.
};

// A GPU of no vendor, whose kernels any OpenCL device can run.
device_caps plain_gpu();
// Two cores with AVX-512, as PoCL sees them.
device_caps wide_cpu();
// An H100, as CUDA sees it.
device_caps hopper();
// It trusts every core.
kernels::selector selector_of(const device_caps& device, data_types precision,
                              std::optional<kernels::matrix_core> preferred = {});
passes::target target_of(const device_caps& device, data_types precision,
                         std::optional<kernels::matrix_core> preferred = {});

// Picks the first candidate with these options for each step that has an anchor. Without one, the plan fails.
kernels::chooser choosing(const kernel_options& wanted);

// An observer, under which the passes are verified.
inline void only_verifying(std::string_view /*pass*/, const std::function<std::string()>& /*listing*/) {}

// All stages of the compiler, for the inputs' declared layouts. It needs no device.
schedule schedule_of(const test_case& subject, const passes::target& device);

}  // namespace clinfer::test

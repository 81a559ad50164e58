#include "support/test_case.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "graph/evaluator.hpp"
#include "ops/ops.hpp"
#include "runtime/program_state.hpp"

namespace clinfer::test {

host_tensor of(data_types type, const tensor& shape, const std::vector<double>& values) {
  return host_tensor::from_reals(type, shape, values);
}

host_tensor test_case::random(data_types type, const tensor& shape, double low, double high) {
  host_tensor values(type, shape);
  for (std::int64_t index = 0; index < values.count(); ++index) {
    const double value = low + (high - low) * std::ldexp(static_cast<double>(generator_()), -32);
    values.set_real(index, data_type_traits::is_floating_point(type) ? value : std::round(value));
  }
  return values;
}

primitive_id test_case::next_id(std::string_view kind) const {
  return std::string(kind) + std::to_string(description_.get_nodes().size());
}

primitive_id test_case::input(const host_tensor& values, format order, const padding& margins) {
  primitive_id id = description_.input(next_id("input"), {values.type(), order, values.shape(), margins});
  inputs_.emplace(id, values);
  return id;
}

primitive_id test_case::input(const tensor& shape, format order, const padding& margins) {
  return input(random(floats_, shape), order, margins);
}

primitive_id test_case::constant(const host_tensor& values) {
  return description_.data(next_id("constant"), to_memory(values));
}

primitive_id test_case::constant(const tensor& shape) {
  return constant(random(floats_, shape));
}

primitive_id test_case::weights(const tensor& shape) {
  const double bound = std::sqrt(3 * static_cast<double>(shape[0]) / static_cast<double>(shape.count()));
  return constant(random(floats_, shape, -bound, bound));
}

primitive_id test_case::add(const primitive& operation, const std::vector<primitive_id>& inputs) {
  return description_.add(next_id(ops::name_of(operation)), operation, inputs);
}

primitive_id test_case::add(activation_func function, const primitive_id& input) {
  return add(activation{function}, {input});
}

primitive_id test_case::add(eltwise_mode mode, const std::vector<primitive_id>& inputs) {
  return add(eltwise{mode}, inputs);
}

test_case test_case::with_symbolic_inputs(tensor_map values) const {
  test_case other(floats_);
  other.inputs_ = std::move(values);
  for (const auto& [id, definition, inputs, label] : description_.get_nodes()) {
    if (const auto* declared = std::get_if<input_layout>(&definition)) {
      input_layout symbolic = *declared;
      std::ranges::fill(symbolic.shape, dimension(""));
      other.description_.input(id, symbolic);
    } else if (const auto* constant = std::get_if<memory>(&definition)) {
      other.description_.data(id, *constant);
    } else {
      other.description_.add(id, std::get<primitive>(definition), inputs, label);
    }
  }
  for (const primitive_id& id : description_.get_output_ids()) other.output(id);
  return other;
}

std::map<primitive_id, memory> test_case::input_memory() const {
  std::map<primitive_id, memory> all;
  for (const topology::node& each : description_.get_nodes()) {
    const auto* declared = std::get_if<input_layout>(&each.definition);
    if (declared == nullptr) continue;
    const host_tensor& values = inputs_.at(each.id);
    const memory placed =
        memory::allocate({values.type(), declared->format, values.shape(), declared->data_padding});
    const auto bytes = placed.pointer<std::byte>();
    write_view(bytes.data(), view_of(placed.get_layout()), values);
    all.emplace(each.id, placed);
  }
  return all;
}

const host_tensor& test_case::expected(const primitive_id& id) const {
  values_.insert(inputs_.begin(), inputs_.end());
  if (!values_.contains(id)) values_.emplace(id, evaluate(description_, values_, {&id, 1}).front());
  return values_.at(id);
}

device_caps plain_gpu() {
  device_caps device;
  device.info.type = device_type::gpu;
  device.info.compute_units = 24;
  device.info.local_memory_bytes = device.kernel_local_bytes = 32 << 10;
  device.info.max_work_group_size = 256;
  device.info.matrix_cores = {"portable"};
  return device;
}

device_caps wide_cpu() {
  device_caps device = plain_gpu();
  device.info.type = device_type::cpu;
  device.info.compute_units = 2;
  device.info.local_memory_bytes = device.kernel_local_bytes = 512 << 10;
  device.info.matrix_cores = {"cpu", "portable"};
  device.vector_width = 16;
  return device;
}

device_caps hopper() {
  device_caps device = plain_gpu();
  device.language = dialect::cuda;
  device.ptx_architecture = 90;
  device.overlaps_launches = true;
  device.has_tensor_maps = true;
  device.kernel_local_bytes = 227 << 10;
  device.info.compute_units = 132;
  device.info.clock_mhz = 1980;
  device.info.max_work_group_size = 1024;
  device.info.matrix_cores = matrix_cores_of(device);
  return device;
}

kernels::selector selector_of(const device_caps& device, data_types precision,
                              std::optional<kernels::matrix_core> preferred) {
  const auto cores = [&](data_types type) {
    return kernels::cores_for(device, type, preferred, [](kernels::matrix_core) { return true; });
  };
  return {device, cores(precision), cores(i8), preferred};
}

passes::target target_of(const device_caps& device, data_types precision,
                         std::optional<kernels::matrix_core> preferred) {
  return {.is_cpu = device.is_cpu(),
          .vector_width = device.vector_width,
          .precision = precision,
          .reads_blocks = selector_of(device, precision, preferred).reads_blocks(),
          .has_doubles = device.has_doubles};
}

kernels::chooser choosing(const kernel_options& wanted) {
  return [wanted](const step& work, std::span<const kernels::candidate> all) {
    // Another family's candidate may have the same options, and more.
    const auto exact = std::ranges::find(all, wanted, &kernels::candidate::options);
    const std::size_t found = exact != all.end() ? static_cast<std::size_t>(exact - all.begin())
                                                 : kernels::preferring(wanted)(work, all);
    require<internal_error>(!work.anchor || std::ranges::includes(all[found].options, wanted),
                            "no candidate has {}", to_string(wanted));
    return found;
  };
}

schedule schedule_of(const test_case& subject, const passes::target& device) {
  const std::vector<primitive_id> output_ids = subject.description().get_output_ids();
  std::vector<passes::plan_input> inputs;
  std::vector<passes::plan_output> outputs;
  outputs.reserve(output_ids.size());
  for (const primitive_id& id : output_ids) outputs.push_back({id});
  for (const topology::node& each : subject.description().get_nodes()) {
    if (const auto* declared = std::get_if<input_layout>(&each.definition)) {
      inputs.push_back({fixed_layout(*declared).value()});
    }
    const auto* wanted = std::get_if<reorder>(std::get_if<primitive>(&each.definition));
    const auto output = std::ranges::find(outputs, each.id, &passes::plan_output::id);
    if (wanted != nullptr && output != outputs.end())
      *output = {each.id, wanted->format, wanted->output_padding};
  }

  std::vector<passes::packed_weights> weights;
  const auto keep = [&](const passes::packed_weights& packed, const auto&...) {
    weights.push_back(packed);
    return weights.size() - 1;
  };
  const graph program =
      passes::compile_program(from_topology(subject.description(), output_ids), device, keep);
  const passes::plan_request request{device, weights, inputs, outputs, only_verifying};
  return passes::compile_schedule(passes::compile_graph(program, request), request);
}

}  // namespace clinfer::test

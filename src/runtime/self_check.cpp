#include "runtime/self_check.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <vector>

#include "clinfer/network.hpp"
#include "core/errors.hpp"
#include "device/disk_cache.hpp"
#include "device/memory_state.hpp"
#include "ops/ops.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {
namespace {

// Their products and sums are exact in f16 and f32, so the result must match to the bit.
host_tensor small_integers(data_types type, const tensor& shape, std::minstd_rand& generator) {
  host_tensor values(type, shape);
  for (std::int64_t index = 0; index < values.count(); ++index) {
    values.set_integer(index, static_cast<std::int64_t>(generator() % 5) - 2);
  }
  return values;
}

struct trial {
  std::int64_t features;  // In floats.
  std::int64_t outputs;
  kernel_options options;
};

// All have ragged tiles and padding. The first has more iterations than stages, and is split along its depth.
std::vector<trial> trials_of(kernels::matrix_core core, const device_caps& caps) {
  const char* const stages = core == kernels::matrix_core::sub_group ? "1" : "2";
  std::vector<trial> trials{{48, 72, {{"tile", "64x64"}, {"split", "2"}, {"stages", stages}}}};
  if (core == kernels::matrix_core::wgmma && caps.has_tensor_maps)
    trials.push_back({64, 32, {{"tile", "64x64"}, {"loader", "tma"}}});
  return trials;
}

memory in_byxf(const host_tensor& values) {
  memory image = memory::allocate({values.type(), format::byxf, values.shape()});
  const auto bytes = image.pointer<std::byte>();
  write_view(bytes.data(), view_of(image.get_layout()), values);
  return image;
}

// The trials make one program, so that their kernels are built side by side.
struct examination {
  std::vector<trial> trials;
  topology description{};
  std::map<primitive_id, memory> images{};
  std::map<primitive_id, std::array<host_tensor, 2>> operands{};
  build_options options{};
  program_hooks hooks{};
};

convolution padded_convolution() {
  return {.pad = {1, 1}};
}

examination examination_of(const device_caps& caps, kernels::matrix_core core, data_types product_type) {
  std::minstd_rand generator;  // NOLINT(cert-msc*): the same check on every machine
  const bool is_integer = product_type == data_types::i8;
  examination exam{trials_of(core, caps)};
  for (const trial& each : exam.trials) {
    const std::int64_t features = each.features * (is_integer ? 2 : 1);
    const std::array inputs{
        small_integers(is_integer ? data_types::u8 : product_type, {1, features, 9, 11}, generator),
        small_integers(product_type, {each.outputs, features, 3, 3}, generator)};
    const primitive_id id = std::to_string(each.outputs);
    const auto& [image_id, image] = *exam.images.emplace("image " + id, in_byxf(inputs[0])).first;
    exam.description.add(id, padded_convolution(),
                         {exam.description.input(image_id, image.get_layout()),
                          exam.description.data("weights " + id, to_memory(inputs[1]))});
    exam.operands.emplace(id, inputs);
  }
  const auto choose = [trials = exam.trials](const step& work, std::span<const kernels::candidate> all) {
    const auto found = std::ranges::find(trials, work.space.feature(), &trial::outputs);
    return found == trials.end() ? 0 : kernels::preferring(found->options)(work, all);
  };
  exam.options = {.precision = is_integer ? data_types::f32 : product_type,
                  .matrix_core = std::string(name_of(core))};
  exam.hooks = {.choose = choose, .trusts_cores = true, .device = caps};
  return exam;
}

// Nothing is built or uploaded for it.
std::string digest_of_kernels(const engine& device, const examination& exam) {
  program_hooks hooks = exam.hooks;
  hooks.uploads_weights = false;
  const program sketch = make_program(device, exam.description, exam.options, hooks);
  detail::program_state& state = *detail::access::state(sketch);
  plan_key key{{}, state.outputs};
  for (const primitive_id& id : state.input_ids) key.inputs.push_back({exam.images.at(id).get_layout()});
  std::string digest;
  for (const std::string& source : sketch_plan(state, key).source_keys) digest = digest_of({digest, source});
  return digest;
}

std::optional<std::string> fault_in(const engine& device, const examination& exam) {
  network run(make_program(device, exam.description, exam.options, exam.hooks));
  // Where a kernel does not apply, another takes over, and its result would prove nothing.
  for (const step_info& ran : run.get_plan_info().steps) {
    const auto found = std::ranges::find(exam.trials, ran.shape.feature(), &trial::outputs);
    const bool has_loader =
        found == exam.trials.end() || found->options.contains("loader") == ran.options.contains("loader");
    if (ran.options.contains("core") && (ran.options.at("core") != exam.options.matrix_core || !has_loader))
      return "none of its kernels fits the device";
  }
  for (const auto& [id, image] : exam.images) run.set_input_data(id, image);
  for (const auto& [id, output] : run.execute()) {
    const host_tensor expected = ops::evaluate(padded_convolution(), exam.operands.at(id));
    if (to_host_tensor(output.get_memory()).reals() != expected.reals())
      return "a convolution came out wrong";
  }
  return std::nullopt;
}

}  // namespace

verdict self_check(const engine& device, const device_caps& caps, kernels::matrix_core core,
                   data_types product_type, std::span<const std::string> saved_passes) {
  kernel_cache& facts = detail::access::state(device)->kernels();
  const examination exam = examination_of(caps, core, product_type);
  // Under a tight memory limit the check would fail, and a slower core take over.
  const engine unmetered = detail::access::state(device)->unmetered();
  verdict result;
  try {
    result.subject = fmt::format("{} {} {}", name_of(core), product_type, digest_of_kernels(unmetered, exam));
    if (std::ranges::count(saved_passes, result.subject) != 0 || facts.recall(result.subject)) return result;
    result.fault = fault_in(unmetered, exam);
  } catch (const device_error& failure) {
    const std::string_view message = failure.what();
    result.fault = message.substr(0, message.find('\n'));
  }
  // Only a pass is remembered: a failure may have come from a passing lack of memory.
  if (!result.fault) facts.remember(result.subject, "passed");
  return result;
}

}  // namespace clinfer

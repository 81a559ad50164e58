#include "runtime/self_check.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "clinfer/network.hpp"
#include "core/errors.hpp"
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

// It has ragged tiles, padding and more iterations than stages, and is split along its depth.
std::optional<std::string> run_convolution(const engine& device, const device_caps& caps,
                                           kernels::matrix_core core, data_types product_type) {
  std::minstd_rand generator;  // NOLINT(cert-msc*): the same check on every machine
  const convolution operation{.pad = {1, 1}};
  const bool is_integer = product_type == data_types::i8;
  const std::int64_t features = is_integer ? 96 : 48;
  const std::array inputs{
      small_integers(is_integer ? data_types::u8 : product_type, {1, features, 9, 11}, generator),
      small_integers(product_type, {72, features, 3, 3}, generator)};
  const memory image = memory::allocate({inputs[0].type(), format::byxf, inputs[0].shape()});
  {
    const auto bytes = image.pointer<std::byte>();
    write_view(bytes.data(), view_of(image.get_layout()), inputs[0]);
  }
  topology description;
  description.add(
      "result", operation,
      {description.input("image", image.get_layout()), description.data("weights", to_memory(inputs[1]))});

  const auto choose = kernels::preferring({{"tile", "64x64"}, {"split", "2"}, {"stages", "2"}});
  const build_options options{.precision = is_integer ? data_types::f32 : product_type,
                              .matrix_core = std::string(name_of(core))};
  network run(
      make_program(device, description, options, {.choose = choose, .trusts_cores = true, .device = caps}));
  // Where a core does not apply, another takes over, and its result would prove nothing.
  if (!run.get_plan_info().steps.front().kernel.starts_with(name_of(core)))
    return "none of its kernels fits the device";
  run.set_input_data("image", image);
  const host_tensor result = to_host_tensor(run.execute().at("result").get_memory());
  if (result.reals() == ops::evaluate(operation, inputs).reals()) return std::nullopt;
  return "a convolution came out wrong";
}

}  // namespace

std::optional<std::string> self_check(const engine& device, const device_caps& caps,
                                      kernels::matrix_core core, data_types product_type) {
  kernel_cache& facts = detail::access::state(device)->kernels();
  const std::string key = fmt::format("self-check {} {}", name_of(core), product_type);
  // Only a pass is remembered: a failure may have come from a passing lack of memory.
  if (facts.recall(key)) return std::nullopt;
  try {
    // Under a tight memory limit the check would fail, and a slower core take over.
    const engine unmetered = detail::access::state(device)->unmetered();
    if (auto fault = run_convolution(unmetered, caps, core, product_type)) return fault;
  } catch (const device_error& failure) {
    const std::string_view message = failure.what();
    return std::string(message.substr(0, message.find('\n')));
  }
  facts.remember(key, "passed");
  return std::nullopt;
}

}  // namespace clinfer

#include "runtime/self_check.hpp"

#include <algorithm>
#include <vector>

#include "core/errors.hpp"

namespace clinfer {
namespace {

using kernels::probe;

layout image_of(data_types type, std::int64_t features) {
  return {type, format::byxf, {1, features, 9, 11}};
}

memory filters_of(data_types type, std::int64_t outputs, std::int64_t features) {
  std::minstd_rand generator(static_cast<unsigned>(outputs));
  return small_integers({type, {outputs, features, 3, 3}}, generator);
}

convolution padded_convolution() {
  return {.pad = {1, 1}};
}

// Where a kernel does not apply, another takes over.
bool runs_as_asked(const step_info& ran, std::span<const probe> probes, std::string_view core) {
  if (!ran.options.contains("core")) return true;
  const auto found = std::ranges::find(probes, ran.shape.feature(), &probe::outputs);
  return ran.options.at("core") == core &&
         (found == probes.end() || found->options.contains("loader") == ran.options.contains("loader"));
}

}  // namespace

// The probes make one program, so that their kernels are built side by side.
verdict self_check(const engine& device, const device_caps& caps, kernels::matrix_core core,
                   data_types product_type, std::span<const std::string> known_good) {
  const bool is_integer = product_type == data_types::i8;
  const std::vector<probe> probes = kernels::probes_of(core, caps);
  examination exam{fmt::format("{} {}", name_of(core), product_type)};
  // The sums have more digits than bf16 could hold.
  const data_types declared = product_type == data_types::bf16 ? data_types::f32 : product_type;
  topology& net = exam.description;
  for (const probe& each : probes) {
    const std::int64_t features = each.features * (is_integer ? 2 : 1);
    const primitive_id id = std::to_string(each.outputs);
    const primitive_id sums =
        net.add("sums " + id, padded_convolution(),
                {net.input("image " + id, image_of(is_integer ? data_types::u8 : declared, features)),
                 net.data("weights " + id, filters_of(declared, each.outputs, features))});
    net.add(id, reorder{.format = format::byxf}, {sums});
  }
  exam.options = {.precision = is_integer ? data_types::f32 : product_type,
                  .matrix_core = std::string(name_of(core))};
  const auto choose = [&](const step& work, std::span<const kernels::candidate> all) {
    const auto found = std::ranges::find(probes, std::int64_t{work.space.feature()}, &probe::outputs);
    return found == probes.end() ? 0 : kernels::preferring(found->options)(work, all);
  };
  exam.hooks = {.choose = choose, .device = caps};
  exam.objection = [&](network& run) -> std::optional<std::string> {
    const auto is_as_asked = [&](const step_info& ran) { return runs_as_asked(ran, probes, name_of(core)); };
    if (std::ranges::all_of(run.get_plan_info().steps, is_as_asked)) return std::nullopt;
    return "none of its kernels fits the device";
  };
  return examine(device, exam, known_good);
}

// The convolution is slow for its size, so a pooling that did not wait for it would read too soon. The
// poolings' averages of four are exact.
verdict early_launch_self_check(const engine& device, const device_caps& caps,
                                std::span<const std::string> known_good) {
  constexpr std::int64_t features = 48;
  const pooling average{.mode = pooling_mode::average, .size = {2, 2}};
  const kernel_options wanted{{"tile", "32x32"}, {"split", "2"}};
  examination exam{"early launches"};
  topology& net = exam.description;
  const primitive_id weights = net.data("weights", filters_of(data_types::f32, features, features));
  primitive_id x = net.input("image", image_of(data_types::f32, features));
  x = net.add("first", average, {x});
  x = net.add("middle", padded_convolution(), {x, weights});
  x = net.add("last", average, {x});
  net.add("result", reorder{.format = format::byxf}, {x});
  exam.options = {.matrix_core = "portable"};
  exam.hooks = {.choose = kernels::preferring(wanted), .device = caps};
  exam.objection = [&](network& run) -> std::optional<std::string> {
    const auto is_wanted = [&](const step_info& ran) { return std::ranges::includes(ran.options, wanted); };
    if (std::ranges::any_of(run.get_plan_info().steps, is_wanted)) return std::nullopt;
    return "its kernel does not fit the device";
  };
  return examine(device, exam, known_good);
}

}  // namespace clinfer

#include "runtime/self_check.hpp"

#include <algorithm>
#include <vector>

#include "core/errors.hpp"

namespace clinfer {
namespace {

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
bool runs_as_asked(const step_info& ran, std::span<const trial> trials, std::string_view core) {
  if (!ran.options.contains("core")) return true;
  const auto found = std::ranges::find(trials, ran.shape.feature(), &trial::outputs);
  return ran.options.at("core") == core &&
         (found == trials.end() || found->options.contains("loader") == ran.options.contains("loader"));
}

}  // namespace

// The trials make one program, so that their kernels are built side by side.
verdict self_check(const engine& device, const device_caps& caps, kernels::matrix_core core,
                   data_types product_type, std::span<const std::string> saved_passes) {
  const bool is_integer = product_type == data_types::i8;
  const std::vector<trial> trials = trials_of(core, caps);
  examination exam{fmt::format("{} {}", name_of(core), product_type)};
  topology& net = exam.description;
  for (const trial& each : trials) {
    const std::int64_t features = each.features * (is_integer ? 2 : 1);
    const primitive_id id = std::to_string(each.outputs);
    net.add(id, padded_convolution(),
            {net.input("image " + id, image_of(is_integer ? data_types::u8 : product_type, features)),
             net.data("weights " + id, filters_of(product_type, each.outputs, features))});
  }
  exam.options = {.precision = is_integer ? data_types::f32 : product_type,
                  .matrix_core = std::string(name_of(core))};
  const auto choose = [&](const step& work, std::span<const kernels::candidate> all) {
    const auto found = std::ranges::find(trials, work.space.feature(), &trial::outputs);
    return found == trials.end() ? 0 : kernels::preferring(found->options)(work, all);
  };
  exam.hooks = {.choose = choose, .device = caps};
  exam.objection = [&](network& run) -> std::optional<std::string> {
    const auto is_as_asked = [&](const step_info& ran) { return runs_as_asked(ran, trials, name_of(core)); };
    if (std::ranges::all_of(run.get_plan_info().steps, is_as_asked)) return std::nullopt;
    return "none of its kernels fits the device";
  };
  return examine(device, exam, saved_passes);
}

// The convolution is slow for its size, so a pooling that did not wait for it would read too soon. The
// poolings' averages of four are exact.
verdict early_launch_self_check(const engine& device, const device_caps& caps,
                                std::span<const std::string> saved_passes) {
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
  return examine(device, exam, saved_passes);
}

}  // namespace clinfer

// The kernels of kernels_cl/standalone/, which take no epilogue, and the user's.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/indexing.hpp"
#include "ops/functions.hpp"
#include "ops/ops.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::int64_t index_bytes = sizeof(std::int32_t);

// A kernel whose `element` holds the values of one type.
class scalar_kernel : public source_builder {
 public:
  scalar_kernel(const device_caps& device, data_types elements, int lanes = 1)
      : source_builder(device, lanes, lanes > 1 && device.is_cpu(), numbers::arguments),
        group_size_(group_size_up_to(device, 64)) {
    define("INTEGER_ELEMENTS", !ops::computes_as_real(elements));
    if (elements == data_types::f64) compute_in_doubles();
    include("standalone/elements.cl");
  }

  // Defines `name_type`, and `name_at(args, index)`: the offset of a row-major index.
  void add_tensor(std::string_view name, const operand& tensor) {
    add_pointer(name, tensor);
    define_offset_function(*this, fmt::format("{}_at", name), tensor.elements.axes);
  }

  // Likewise, but the index counts the lines along `axis`, on which elements are `name_stride` apart.
  void add_lines(std::string_view name, const operand& tensor, std::int64_t axis) {
    add_pointer(name, tensor);
    std::vector<view_axis> others = tensor.elements.axes;
    argument(fmt::format("{}_stride", name), (others.begin() + axis)->stride);
    others.erase(others.begin() + axis);
    define_offset_function(*this, fmt::format("{}_at", name), others);
  }

  // Defines `name_strip`, for packs of an image's features.
  void add_features(std::string_view name, const operand& tensor) {
    add_pointer(name, tensor);
    std::vector<view_axis> others = tensor.elements.axes;
    others.erase(others.begin() + 1);
    define_strip(*this, name, tensor, tensor.elements.axes[1], others, lanes());
  }

  named_launch launch_for(extent items, std::string_view file, const std::string& entry) {
    argument("items", items);
    include(file);
    return finish(entry, entry, divide_up(items, group_size_), group_size_);
  }

 private:
  void add_pointer(std::string_view name, const operand& tensor) {
    if (name == "result") {
      output(name, tensor);
    } else {
      input(name, tensor);
    }
    define(fmt::format("{}_type", name), type_constant(tensor.type));
  }

  int group_size_;
};

view_axis& axis_of(view& elements, std::int64_t axis) {
  return elements.axes[static_cast<std::size_t>(axis)];
}

extent size_along(const operand& tensor, std::int64_t axis) {
  return tensor.elements.axes[static_cast<std::size_t>(axis)].size;
}

// The part of a scatter's result that its indices can reach.
view within_reach(view elements, const extents& indices, std::int64_t indexed_axis) {
  for (std::int64_t axis = 0; axis < std::ssize(elements.axes); ++axis) {
    if (axis != indexed_axis) axis_of(elements, axis).size = indices[static_cast<std::size_t>(axis)];
  }
  return elements;
}

// Defines `is_inside(index)`, for an axis of `args->size`.
void define_index_test(source_builder& source, const step& work) {
  source.define("is_inside(index)", work.index_check
                                        ? fmt::format("check_index({}, index, -args->size, args->size)",
                                                      source.check(work, *work.index_check))
                                        : "true");
}

lowered_step lower_assignment(const step& work, std::int64_t axis, const device_caps& device) {
  const operand& indices = work.anchor_inputs[1];
  const extents updates = indices.elements.shape();
  view claims = within_reach(dense_view(work.space, row_major(work.space.rank())), updates, axis);

  scalar_kernel claim(device, work.result.type);
  claim.define("CLAIMS", 1);
  claim.add_tensor("indices", indices);
  define_index_test(claim, work);
  claim.shared_buffer("zeros", {zeros_slot});
  claim.argument("size", axis_of(claims, axis).size);
  claim.argument("claims_stride", axis_of(claims, axis).stride);
  axis_of(claims, axis) = {size_along(indices, axis), 0};
  define_offset_function(claim, "claims_at", claims.axes);

  scalar_kernel assign(device, work.result.type);
  assign.define("ASSIGNS", 1);
  assign.add_tensor("data", work.anchor_inputs[0]);
  assign.add_tensor("updates", work.anchor_inputs[2]);
  assign.add_tensor("result", work.result);
  assign.shared_buffer("zeros", {zeros_slot});
  define_result_check(assign, work);
  return {.launches = {claim.launch_for(updates.count(), "standalone/scatter.cl", "scatter_claim"),
                       assign.launch_for(work.space.count(), "standalone/scatter.cl", "scatter_assign")},
          .zeros_bytes = work.space.count() * index_bytes};
}

eltwise_mode function_of(scatter_mode mode) {
  switch (mode) {
    case scatter_mode::sum: return eltwise_mode::sum;
    case scatter_mode::product: return eltwise_mode::prod;
    case scatter_mode::max: return eltwise_mode::max;
    case scatter_mode::min: return eltwise_mode::min;
    default: return eltwise_mode::right;
  }
}

lowered_step lower_anchor(const scatter& operation, const step& work, const device_caps& device) {
  if (operation.mode == scatter_mode::assign) return lower_assignment(work, operation.axis, device);
  const operand& indices = work.anchor_inputs[1];
  const extent length = size_along(indices, operation.axis);
  const extent updates = indices.elements.shape().count();
  operand result = work.result;
  result.elements = within_reach(result.elements, indices.elements.shape(), operation.axis);

  scalar_kernel source(device, result.type);
  const ops::function_row& function = ops::row_of(function_of(operation.mode));
  source.append(
      fmt::format("FUNCTION element combine(element x, element y) {{ {} }}\n",
                  ops::computes_as_real(result.type) ? function.real_formula : function.integer_formula));
  source.add_lines("indices", indices, operation.axis);
  source.add_lines("updates", work.anchor_inputs[2], operation.axis);
  source.add_lines("result", result, operation.axis);
  source.argument("size", size_along(result, operation.axis));
  source.argument("length", length);
  define_index_test(source, work);
  define_result_check(source, work);

  step copy = copy_step(work.anchor_inputs[0], work.result, {});
  copy.result_check = work.result_check;
  copy.report = work.report;
  lowered_step lowered = lower_map(copy, device);
  lowered.launches.push_back(source.launch_for(updates / length, "standalone/scatter.cl", "scatter_combine"));
  lowered.operations = static_cast<double>(updates.example());
  return lowered;
}

lowered_step lower_top_k_for_cpu(const top_k& operation, const step& work, const device_caps& device) {
  const operand& data = work.anchor_inputs[0];
  const extent k = size_along(work.result, operation.axis);
  const extent lines = work.space.count() / k;
  const extent workers = min_of(lines, 4 * device.processors());
  scalar_kernel source(device, data.type);
  source.define("LARGEST", operation.largest);
  source.add_lines("data", data, operation.axis);
  source.add_lines("result", work.result, operation.axis);
  source.shared_buffer("workspace", {workspace_slot});
  source.argument("length", size_along(data, operation.axis));
  source.argument("kept", k);
  source.argument("lines", lines);
  source.argument("workers", workers);
  source.include("standalone/top_k_cpu.cl");
  constexpr std::int64_t entry_bytes = 16;
  const extent entries = workers * 3 * k;
  check_index(entries);
  return {.launches = {source.finish("top_k", "top_k", workers, 1)},
          .workspace_bytes = entries * entry_bytes};
}

lowered_step lower_anchor(const top_k& operation, const step& work, const device_caps& device) {
  if (device.is_cpu()) return lower_top_k_for_cpu(operation, work, device);
  const operand& data = work.anchor_inputs[0];
  const extent length = size_along(data, operation.axis);
  const extent k = size_along(work.result, operation.axis);
  const extent lines = work.space.count() / k;
  // The runs of a line cover less than twice its length. The passes write to each half in turn.
  const extent half = 2 * lines * length;

  lowered_step lowered;
  for (std::int64_t span = 1; lowered.launches.empty() || span < length;) {
    // Single elements need no search, so many of them can meet at once.
    const std::int64_t ways = span == 1 ? 32 : 4;
    const extent runs = divide_up(length, span);
    const extent kept = min_of(span, k);
    const bool writes_first_half = lowered.launches.size() % 2 == 0;
    scalar_kernel source(device, data.type);
    source.define("LARGEST", operation.largest);
    source.add_lines("data", data, operation.axis);
    source.add_lines("result", work.result, operation.axis);
    source.shared_buffer("workspace", {workspace_slot});
    source.argument("length", length);
    source.argument("span", span);
    source.argument("ways", ways);
    source.argument("runs", runs);
    source.argument("kept", kept);
    source.argument("merged_kept", min_of(span * ways, k));
    source.argument("source_start", writes_first_half ? half : extent(0));
    source.argument("merged_start", writes_first_half ? extent(0) : half);
    lowered.launches.push_back(source.launch_for(lines * runs * kept, "standalone/top_k.cl", "top_k"));
    span *= ways;
  }
  if (lowered.launches.size() > 1) lowered.workspace_bytes = 2 * half * index_bytes;
  return lowered;
}

lowered_step lower_anchor(const cumulative_sum& operation, const step& work, const device_caps& device) {
  const extent length = size_along(work.result, operation.axis);
  const extent lines = work.space.count() / length;
  // A work-item adds up the parts before its own and then its own elements, so the root is the least work.
  const extent part_length =
      max_of(derived("root", {length}, [](auto sizes) { return std::llround(std::sqrt(sizes[0])); }), 256);
  const extent parts = divide_up(length, part_length);
  const auto in_order = [&](operand tensor) {
    const auto axis = static_cast<std::size_t>(operation.axis);
    if (operation.reverse) tensor.elements = cropped(tensor.elements, axis, length - 1, length, -1).value();
    return tensor;
  };
  const auto write_kernel = [&](bool totals_parts) {
    scalar_kernel source(device, work.result.type);
    source.add_lines("data", in_order(work.anchor_inputs[0]), operation.axis);
    source.add_lines("result", in_order(work.result), operation.axis);
    source.shared_buffer("workspace", {workspace_slot});
    define_result_check(source, work);
    source.define("MULTIPLIES", operation.mode == cumulative_mode::product);
    source.define("ADDS_EXPONENTIALS", operation.mode == cumulative_mode::log_sum_exp);
    source.argument("totals_parts", totals_parts);
    source.argument("exclusive", operation.exclusive);
    source.argument("lines", lines);
    source.argument("length", length);
    source.argument("part_length", part_length);
    return source.launch_for(lines * (totals_parts ? parts - 1 : parts), "standalone/cumulative_sum.cl",
                             "cumulative_sum");
  };

  lowered_step lowered{.launches = {},
                       .workspace_bytes = lines * (parts - 1) * std::int64_t{sizeof(std::int64_t)},
                       .operations = static_cast<double>(work.space.example().count())};
  if (!is_surely_equal(parts, 1)) lowered.launches.push_back(write_kernel(true));
  lowered.launches.push_back(write_kernel(false));
  return lowered;
}

lowered_step lower_anchor(const non_zero& /*operation*/, const step& work, const device_caps& device) {
  const int group_size = device.is_cpu() ? 1 : group_size_up_to(device, 256);
  const std::int64_t run = device.is_cpu() ? 1 << 15 : 16;
  const extent length = work.space[0] - 1;
  const extent parts = divide_up(length, run * group_size);
  const auto write_kernel = [&](bool counts_parts) {
    scalar_kernel source(device, data_types::boolean);
    source.add_lines("data", work.anchor_inputs[0], 0);
    source.add_lines("result", work.result, 0);
    source.shared_buffer("workspace", {workspace_slot});
    source.define("RUN", run);
    source.argument("length", length);
    source.argument("parts", parts);
    source.argument("counts_parts", counts_parts);
    source.include("standalone/non_zero.cl");
    return source.finish("non_zero", "non_zero", counts_parts ? parts * min_of(parts - 1, 1) : parts,
                         group_size);
  };
  lowered_step lowered{.launches = {}, .workspace_bytes = parts * index_bytes};
  if (!is_surely_equal(parts, 1)) lowered.launches.push_back(write_kernel(true));
  lowered.launches.push_back(write_kernel(false));
  return lowered;
}

lowered_step lower_anchor(const token_choice& /*operation*/, const step& work, const device_caps& device) {
  constexpr std::int64_t chunk_length = 32;
  const operand& logits = work.anchor_inputs[0];
  const std::int64_t axis = std::ssize(logits.elements.axes) - 1;
  const extent rows = work.space.count();
  const extent chunks = divide_up(size_along(logits, axis), chunk_length);
  const auto start_kernel = [&](bool finds_leaders) {
    scalar_kernel source(device, data_types::f32);
    source.define("FINDS_LEADERS", finds_leaders);
    source.define("RUN", chunk_length);
    source.add_lines("logits", logits, axis);
    source.shared_buffer("workspace", {workspace_slot});
    source.argument("vocabulary", size_along(logits, axis));
    source.argument("chunks", chunks);
    source.await_earlier_launches();
    return source;
  };
  scalar_kernel choice = start_kernel(false);
  choice.add_tensor("draws", work.anchor_inputs[1]);
  choice.add_tensor("temperature", work.anchor_inputs[2]);
  choice.add_tensor("top_k", work.anchor_inputs[3]);
  choice.add_tensor("top_p", work.anchor_inputs[4]);
  choice.add_tensor("result", work.result);
  // The tables take 24 bytes for each bin, and 8 for each work-item. Fewer bins only cost more passes.
  const int bin_bits = device.kernel_local_bytes >= (32 << 10) ? 10 : 9;
  const int group_size = device.is_cpu() ? 1 : group_size_up_to(device, 1 << (bin_bits - 1));
  choice.define("BIN_BITS", bin_bits);
  choice.include("standalone/token_choice.cl");
  return {.launches = {start_kernel(true).launch_for(rows * chunks, "standalone/token_choice.cl",
                                                     "token_leaders"),
                       choice.finish("token_choice", "token_choice", rows, group_size)},
          .workspace_bytes = rows * chunks * std::int64_t{sizeof(std::int64_t)}};
}

// A copy of integers leaves all bits as they are.
lowered_step lower_anchor(const bit_cast& /*operation*/, const step& work, const device_caps& device) {
  const auto as_integers = [](operand tensor) {
    const auto is_alike = [&](const detail::type_facts& each) {
      return each.kind == 'u' && each.bytes == data_type_traits::size_of(tensor.type);
    };
    tensor.type = std::ranges::find_if(detail::all_types, is_alike)->type;
    return tensor;
  };
  return lower_map(copy_step(as_integers(work.anchor_inputs[0]), as_integers(work.result), {}), device);
}

lowered_step lower_anchor(const box_suppression& operation, const step& work, const device_caps& device) {
  scalar_kernel source(device, data_types::f32, device.is_cpu() ? cpu_lanes(device) : 1);
  source.add_lines("boxes", work.anchor_inputs[0], 2);
  source.add_lines("candidates", work.anchor_inputs[1], 1);
  source.add_lines("result", work.result, 1);
  check_index(work.space.count());
  source.argument("count", work.space[1]);
  source.argument("limit", min_of(operation.limit, work.space[1]));
  source.define("THRESHOLD", source.scalar(host_tensor::scalar(data_types::f32, operation.iou_threshold)));
  source.define("PIXEL_OFFSET", source.scalar(host_tensor::scalar(data_types::f32, operation.pixel_offset)));
  source.include("standalone/box_suppression.cl");
  const int group_size = device.is_cpu() ? 1 : group_size_up_to(device, 512);
  return {.launches = {source.finish("box_suppression", "box_suppression", work.space[0], group_size)}};
}

// What both kinds of pooling over regions share.
template <class Primitive>
lowered_step lower_regions(const Primitive& operation, const step& work, scalar_kernel& source) {
  const std::vector<view_axis>& data = work.anchor_inputs[0].elements.axes;
  const std::vector<view_axis>& result = work.result.elements.axes;
  const extent features = work.space[1];
  const extent packs = divide_up(features, source.lanes());
  source.define("TAKES_MAX", operation.mode == roi_mode::max);
  source.define("BY_POSITION", features != data[1].size);
  source.define("SCALE", source.scalar(host_tensor::scalar(data_types::f32, operation.spatial_scale)));
  source.add_features("data", work.anchor_inputs[0]);
  source.add_lines("regions", work.anchor_inputs[1], 1);
  source.add_features("result", work.result);
  define_offset_function(source, "result_at", std::array{result[0], result[2], result[3]});
  define_lanes_left(source, features);
  source.define("ITEM_CHECK", source.check(work, work.index_check.value()));
  define_result_check(source, work);
  source.argument("features", features);
  source.argument("packs", packs);
  source.argument("bins_y", operation.height);
  source.argument("bins_x", operation.width);
  source.argument("batch", data[0].size);
  source.argument("size_y", data[2].size);
  source.argument("size_x", data[3].size);
  source.argument("stride_b", data[0].stride);
  source.argument("stride_y", data[2].stride);
  source.argument("stride_x", data[3].stride);
  const extent items = work.space.count() / features * packs;
  return {.launches = {source.launch_for(items, "standalone/regions.cl", "pool_regions")}};
}

lowered_step lower_anchor(const roi_pooling& operation, const step& work, const device_caps& device) {
  // The features of one bin are then no neighbours.
  const int lanes = operation.position_sensitive ? 1 : streaming_lanes(device, work);
  scalar_kernel source(device, data_types::f32, lanes);
  source.define("ALIGNS", false);
  return lower_regions(operation, work, source);
}

lowered_step lower_anchor(const roi_align& operation, const step& work, const device_caps& device) {
  scalar_kernel source(device, data_types::f32, streaming_lanes(device, work));
  source.define("ALIGNS", true);
  source.add_tensor("batch_items", work.anchor_inputs[2]);
  source.argument("ratio", operation.sampling_ratio);
  source.argument("half_pixel", operation.half_pixel);
  return lower_regions(operation, work, source);
}

lowered_step lower_anchor(const random_tensor& operation, const step& work, const device_caps& device) {
  scalar_kernel source(device, data_types::f32);
  source.add_tensor("result", work.result);
  define_result_check(source, work);
  source.shared_buffer("run_seed", {seed_slot});
  source.argument("count", work.space.count());
  source.define("IS_NORMAL", operation.distribution == distribution::normal);
  const auto has = [&](data_types type) { return work.result.type == type || operation.data_type == type; };
  source.define("DIGITS", has(data_types::bf16) ? 8 : has(data_types::f16) ? 11 : 24);
  const std::array seed{static_cast<std::int64_t>(operation.seed)};
  source.define("SEED", source.scalar(host_tensor::from_integers(data_types::i64, {}, seed)));
  source.define("OFFSET", source.scalar(host_tensor::scalar(data_types::f32, operation.offset)));
  source.define("SPREAD", source.scalar(host_tensor::scalar(data_types::f32, operation.spread)));
  return {.launches = {source.launch_for(divide_up(work.space.count(), 4), "standalone/random.cl",
                                         "draw_random")},
          .reads_seed = true};
}

lowered_step lower_anchor(const custom& operation, const step& work, const device_caps& device) {
  require<unsupported>(device.language == dialect::opencl, "a custom kernel needs an OpenCL device");
  const auto& local = operation.local_size;
  const double group_size = std::accumulate(local.begin(), local.end(), 1.0, std::multiplies());
  require(group_size <= device.info.max_work_group_size,
          "the local size has {} work-items, but the device allows {}", group_size,
          device.info.max_work_group_size);

  kernel_launch launch{{operation.entry_point, operation.source}, {}};
  launch.users_range = {
      operation.global_size.empty() ? std::vector<std::int64_t>{work.space.count()} : operation.global_size,
      local};
  std::vector<operand> tensors = work.anchor_inputs;
  tensors.push_back(work.result);
  for (const operand& tensor : tensors) {
    const auto element_bytes = static_cast<std::int64_t>(data_type_traits::size_of(tensor.type));
    launch.arguments.emplace_back(
        plain_pointer{{tensor.slot}, tensor.elements.shape().count() * element_bytes});
  }
  return {.launches = {{"custom " + operation.entry_point, std::move(launch)}}};
}

lowered_step lower_standalone(const step& work, const device_caps& device) {
  return std::visit(
      [&](const auto& operation) -> lowered_step {
        if constexpr (requires { lower_anchor(operation, work, device); }) {
          return lower_anchor(operation, work, device);
        } else {
          fail<internal_error>("this primitive has no standalone kernel");
        }
      },
      *work.anchor);
}

}  // namespace

constexpr family standalone_family{
    "standalone",
    [](const step& work) {
      return work.anchor && ops::role_of(*work.anchor) == ops::role::standalone &&
             !recurrence_family.serves(work);
    },
    [](const step& /*work*/, const selector& /*choices*/) { return offer{{{{}, lower_standalone}}}; }};

}  // namespace clinfer::kernels

// A small element-wise step takes no longer than its launch, so those that are independent share one, and
// those that can follow a product share that.
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "kernels/families/product_problem.hpp"
#include "kernels/followers.hpp"
#include "kernels/selector.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::size_t most_merged_steps = 8;
// How many launches a step may move ahead. It is enough to reach those of a decoder's previous layer.
constexpr std::size_t farthest_move = 12;

bool may_share_launch(const step& work) {
  constexpr std::int64_t most_elements = 1 << 20;
  const extent count = work.space.count();
  return !work.anchor && work.reduced_axes.empty() && !work.producer && !work.has_doubles() &&
         (count.varies() || count <= most_elements);
}

// No less than its kernel takes, but for the buffers. A number of 4 bytes may leave a gap before one of 8. A
// product's kernel takes only the sizes that vary.
std::size_t parameter_bytes_of(const step& part, bool is_in_product) {
  const auto is_taken = [&](extent number) { return !is_in_product || number.varies(); };
  const auto axes = static_cast<std::size_t>(std::ranges::count_if(
      part.space, [&](extent size) { return !is_surely_equal(size, 1) && is_taken(size); }));
  std::size_t bytes = 20 + (part.result_check ? 8 : 0) + (part.displaced ? 24 : 0);
  const auto add_tensor = [&](const operand& tensor) {
    const auto has_stride = [&](const view_axis& axis) {
      return !is_surely_equal(axis.size, 1) && !is_surely_equal(axis.stride, 0) && is_taken(axis.stride);
    };
    bytes +=
        12 + 4 * (axes + static_cast<std::size_t>(std::ranges::count_if(tensor.elements.axes, has_stride)));
  };
  std::ranges::for_each(part.operands, add_tensor);
  add_tensor(part.result);
  for (const term& each : part.terms)
    bytes += (std::holds_alternative<host_tensor>(each.kind) ? 12 : 0) + 20 * each.checks.size();
  return bytes;
}

bool has_room_for(const step& launch, const step& added, const device_caps& device) {
  std::vector<const step*> parts = launch.parts();
  parts.push_back(&added);
  std::set<std::size_t> slots{report_slot};
  // A product's own operands, and those of the norm before it, are not among its parts'.
  std::size_t bytes = launch.anchor ? 192 : 8;
  for (const step* part : parts) {
    bytes += parameter_bytes_of(*part, launch.anchor.has_value());
    for (const operand* tensor : part->tensors()) slots.insert(tensor->slot);
  }
  // Every device allows 1,024 bytes, and NVIDIA's four times as many.
  const std::size_t limit = device.ptx_architecture != 0 ? 2048 : 1024;
  return parts.size() <= most_merged_steps && bytes + 16 * slots.size() <= limit;
}

bool touches_slot(const step& work, std::size_t slot) {
  return std::ranges::count(work.tensors(), slot, &operand::slot) != 0;
}

bool must_follow(const step& later, const step& launch) {
  return touches_slot(launch, later.result.slot) ||
         std::ranges::any_of(launch.parts(),
                             [&](const step* part) { return touches_slot(later, part->result.slot); });
}

// Only a product that has a follower takes steps that do not read it, which would not be worth another
// kernel.
bool may_follow(const step& product, step added, const selector& choices) {
  const auto is_read = [&](const step& sibling) { return touches_slot(added, sibling.result.slot); };
  if (choices.device.is_cpu() || !is_gemm(product) || touches_slot(product, added.result.slot) ||
      std::ranges::any_of(product.siblings, is_read))
    return false;
  added.follows = as_follower(product, added);
  if (!added.follows || (!added.follows->reads_product && product.siblings.empty())) return false;
  step both = product;
  both.siblings.push_back(std::move(added));
  const std::vector<candidate> joint = ranked_offers(both, choices);
  return !joint.empty() && joint.front().options == candidates_for(product, choices).front().options;
}

// A result in the arena would take room there for longer.
bool may_pass_others(const step& work, const schedule& all) {
  constexpr double few_elements = 1 << 12;
  return all.storages[work.result.slot].kind != storage::owner::arena ||
         rough_elements(work.result.elements) <= few_elements;
}

// The earliest launch that it can join.
std::optional<std::size_t> launch_to_join(const std::vector<step>& launches, const step& added,
                                          bool passes_others, const selector& choices) {
  std::optional<std::size_t> found;
  const std::size_t reach = std::min(launches.size(), passes_others ? farthest_move : 1);
  for (std::size_t place = launches.size(); place-- > launches.size() - reach;) {
    const step& launch = launches[place];
    const bool depends = must_follow(added, launch);
    if (((may_share_launch(launch) && !depends) || may_follow(launch, added, choices)) &&
        has_room_for(launch, added, choices.device))
      found = place;
    if (depends) break;
  }
  return found;
}

// A small step, such as a lookup of angles, would otherwise part a product from those that can follow it.
std::vector<std::size_t> with_small_steps_before_products(const schedule& work) {
  std::vector<std::size_t> order(work.steps.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t place = 1; place < order.size(); ++place) {
    const step& earlier = work.steps[order[place - 1]];
    const step& later = work.steps[order[place]];
    if (is_gemm(earlier) && may_share_launch(later) && may_pass_others(later, work) &&
        !must_follow(later, earlier))
      std::swap(order[place - 1], order[place]);
  }
  return order;
}

}  // namespace

schedule merge_launches(schedule work, const selector& choices) {
  std::vector<step> launches;
  std::vector<std::size_t> new_places(work.steps.size());
  for (const std::size_t index : with_small_steps_before_products(work)) {
    step& next = work.steps[index];
    const std::optional<std::size_t> joined =
        may_share_launch(next) ? launch_to_join(launches, next, may_pass_others(next, work), choices)
                               : std::nullopt;
    new_places[index] = joined.value_or(launches.size());
    renumber_writers(next, new_places);
    for (operand& each : next.operands) std::erase(each.writers, new_places[index]);
    next.result.writers = {new_places[index]};
    if (joined && launches[*joined].anchor) next.follows = as_follower(launches[*joined], next);
    (joined ? launches[*joined].siblings : launches).push_back(std::move(next));
  }
  work.steps = std::move(launches);
  return work;
}

}  // namespace clinfer::kernels

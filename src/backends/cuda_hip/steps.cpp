#include "backends/cuda_hip/steps.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <variant>

#include "backends/cuda_hip/resources.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::backend::cuda_hip {
namespace {

class kernel_step {
 public:
  kernel_step(const connection& owner, const kernel_launch& work, const module_kernel& code,
              bool may_start_early)
      : owner_(&owner),
        code_(code.shared_from_this()),
        action_("launch the kernel " + work.source.entry),
        work_(work) {
    work_.source = {};
    work_.starts_early &= may_start_early;
    if (owner.caps.language != dialect::cuda) work_.large_local_bytes = 0;  // HIP's kernels declare them.
    if (work_.large_local_bytes != 0) owner.allow_local_bytes(code.function(), work_.large_local_bytes);
  }

  void operator()(stream_handle target, std::span<const device_address> slots) const {
    // A word for each parameter, of which the driver reads as many bytes as the kernel declares.
    std::vector<std::uint64_t> words;
    const auto add = [&](auto value) {
      std::memcpy(&words.emplace_back(), static_cast<const void*>(&value), sizeof(decltype(value)));
    };
    for (const kernel_argument& argument : work_.arguments) {
      std::visit(
          overloaded{[&](buffer_reference place) {
                       add(slots[place.slot]);
                       add(place.byte_offset);
                     },
                     [](plain_pointer) { fail<internal_error>("only OpenCL takes plain pointers"); }, add},
          argument);
    }
    std::vector<void*> parameters(words.size());
    std::ranges::transform(words, parameters.begin(), [](std::uint64_t& word) { return &word; });
    const auto [x, y, z] = work_.groups;
    const auto narrow = [](std::int64_t count) { return static_cast<unsigned>(count); };
    const launch_shape shape{{narrow(x), narrow(y), narrow(z)},
                             narrow(work_.group_size),
                             narrow(work_.large_local_bytes),
                             work_.starts_early};
    owner_->check(owner_->launch(code_->function(), shape, target, parameters.data()), action_);
  }

 private:
  const connection* owner_;
  std::shared_ptr<const module_kernel> code_;
  std::string action_;
  kernel_launch work_;
};

}  // namespace

prepared_steps prepare_steps(const connection& owner, libraries* vendors, std::span<const command> commands) {
  const current_device current(owner);
  prepared_steps result;
  // Kernels take a run's inputs for constants, which they are only once the work before the run is done.
  bool may_start_early = false;
  const auto by_library = [&](const auto& work, std::initializer_list<buffer_reference> places) {
    require<internal_error>(vendors != nullptr, "{} has no libraries", owner.name);
    for (const buffer_reference& place : places) result.slots.insert(place.slot);
    return vendors->prepare(work);
  };
  for (const command& next : commands) {
    const auto by_kernel = [&](const kernel_launch& work) -> step {
      if (work.is_empty()) return [](stream_handle, std::span<const device_address>) {};
      const auto* code = dynamic_cast<const module_kernel*>(next.code.get());
      require<internal_error>(code != nullptr, "the launch of {} has no {} kernel", work.source.entry,
                              owner.name);
      for (const kernel_argument& argument : work.arguments) {
        if (const auto* place = std::get_if<buffer_reference>(&argument)) result.slots.insert(place->slot);
      }
      return kernel_step(owner, work, *code, std::exchange(may_start_early, work.lets_next_start_early));
    };
    result.steps.push_back(std::visit(
        overloaded{by_kernel,
                   [&](const library_product& work) {
                     return by_library(work, {work.left.start, work.right.start, work.result.start});
                   },
                   [&](const library_convolution& work) {
                     return by_library(work, {work.input.start, work.weights.start, work.result.start});
                   }},
        *next.work));
  }
  return result;
}

}  // namespace clinfer::backend::cuda_hip

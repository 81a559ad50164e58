#include "backends/opencl/kernel_step.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <variant>

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::backend::opencl {
namespace {

template <class Value>
void set_argument(cl_kernel object, cl_uint index, const Value& value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers, passed by value.
  const cl_int status = clSetKernelArg(object, index, sizeof(Value), static_cast<const void*>(&value));
  if (status == CL_SUCCESS) return;
  fail_to(fmt::format("set parameter {} of the kernel {}", index,
                      query<std::string>(clGetKernelInfo, object, CL_KERNEL_FUNCTION_NAME)),
          status);
}

// Unlike `==`, it tells the two zeros of a float apart.
template <class Value>
bool have_same_bits(Value first, Value second) {
  using bits = std::array<std::byte, sizeof(Value)>;
  return std::bit_cast<bits>(first) == std::bit_cast<bits>(second);
}

}  // namespace

const bound_slot& slot_in(std::span<const bound_slot> slots, std::size_t number) {
  require<internal_error>(number < slots.size() && slots[number].storage != nullptr, "slot {} has no buffer",
                          number);
  return slots[number];
}

kernel_step::kernel_step(const kernel_launch& work, const opencl_kernel& code)
    : object_(code.instantiate()), entry_(work.source.entry) {
  cl_uint index = 0;
  for (const kernel_argument& argument : work.arguments) {
    parameters_.push_back({argument, index});
    std::visit(overloaded{[&](buffer_reference) { index += 2; }, [&](plain_pointer) { ++index; },
                          [&](auto scalar) { set_argument(object_.get(), index++, scalar); }},
               argument);
  }
  const auto declared = query<cl_uint>(clGetKernelInfo, object_.get(), CL_KERNEL_NUM_ARGS);
  require(!work.users_range || index == declared,
          "the custom kernel {} has {} parameters, but should have {}: its inputs and its result", entry_,
          declared, index);
  require<internal_error>(index == declared, "the kernel {} has {} parameters, but its launch sets {}",
                          entry_, declared, index);
  set_range(work);
}

void kernel_step::update(const kernel_launch& work) {
  require<internal_error>(std::ranges::equal(work.arguments, parameters_, {}, &kernel_argument::index,
                                             [](const parameter& each) { return each.argument.index(); }),
                          "an update gives the kernel {} other kinds of arguments", entry_);
  for (std::size_t position = 0; position < parameters_.size(); ++position) {
    parameter& target = parameters_[position];
    const auto set_scalar = [&]<class Scalar>(Scalar value) {
      if (!have_same_bits(value, std::get<Scalar>(target.argument)))
        set_argument(object_.get(), target.index, value);
    };
    std::visit(overloaded{[](buffer_reference) {}, [](plain_pointer) {}, set_scalar},
               work.arguments[position]);
    target.argument = work.arguments[position];
  }
  set_range(work);
}

void kernel_step::set_range(const kernel_launch& work) {
  if (work.users_range) {
    global_size_.assign(work.users_range->global.begin(), work.users_range->global.end());
    local_size_.assign(work.users_range->local.begin(), work.users_range->local.end());
  } else {
    const auto size = [](std::int64_t count) { return static_cast<std::size_t>(count); };
    global_size_ = {size(work.groups[0] * work.group_size), size(work.groups[1]), size(work.groups[2])};
    local_size_ = {size(work.group_size), 1, 1};
  }
  is_empty_ = work.is_empty();
}

void kernel_step::bind(std::span<const bound_slot> slots) {
  for (parameter& target : parameters_) {
    if (const auto* place = std::get_if<buffer_reference>(&target.argument)) {
      bind(target, *place, slot_in(slots, place->slot));
    } else if (const auto* range = std::get_if<plain_pointer>(&target.argument)) {
      bind(target, *range, slot_in(slots, range->start.slot));
    }
  }
}

void kernel_step::bind(parameter& target, const buffer_reference& place, const bound_slot& slot) {
  const std::int64_t byte_offset = slot.byte_offset + place.byte_offset;
  if (target.serial == 0 || target.byte_offset != byte_offset) {
    set_argument(object_.get(), target.index + 1, cl_long{byte_offset});
    target.byte_offset = byte_offset;
  }
  if (target.serial != slot.storage->serial()) {
    set_argument(object_.get(), target.index, slot.storage->handle());
    target.serial = slot.storage->serial();
  }
}

void kernel_step::bind(parameter& target, const plain_pointer& range, const bound_slot& slot) {
  const std::int64_t byte_offset = slot.byte_offset + range.start.byte_offset;
  if (target.serial == slot.storage->serial() && target.byte_offset == byte_offset &&
      target.bytes == range.bytes)
    return;
  target.serial = 0;  // In case a call fails.
  target.part =
      slot.storage->part(static_cast<std::size_t>(byte_offset), static_cast<std::size_t>(range.bytes));
  set_argument(object_.get(), target.index, target.part.get());
  target.serial = slot.storage->serial();
  target.byte_offset = byte_offset;
  target.bytes = range.bytes;
}

owned<cl_event> kernel_step::enqueue(cl_command_queue queue, bool needs_event) const {
  cl_event done = nullptr;
  const std::size_t* const local = local_size_.empty() ? nullptr : local_size_.data();
  const cl_int status =
      clEnqueueNDRangeKernel(queue, object_.get(), static_cast<cl_uint>(global_size_.size()), nullptr,
                             global_size_.data(), local, 0, nullptr, needs_event ? &done : nullptr);
  if (status != CL_SUCCESS) {
    const std::string groups = local != nullptr ? fmt::format(" in groups of {}", *local) : "";
    fail_to(fmt::format("launch the kernel {}{}", entry_, groups), status);
  }
  return owned<cl_event>(done);
}

}  // namespace clinfer::backend::opencl

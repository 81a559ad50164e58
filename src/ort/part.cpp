#include "ort/part.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "ort/drivers.hpp"

namespace clinfer::ort {

part::part(session_state& session, part_model model, Ort::ConstGraph graph, Ort::ConstNode fused_node)
    : OrtNodeComputeInfo{},
      session_(session),
      model_(std::move(model)),
      defaults_(graph, fused_node, model_),
      frozen_model_(defaults_.frozen(model_)) {
  if (session.device) {
    with_defaults_ = std::make_unique<device_part>(*session.device, frozen_model_, session.notes);
    with_replacements_ = std::make_unique<device_part>(*session.device, model_, session.notes);
  }
  ort_version_supported = ORT_API_VERSION;
  // It is not called for a part that has become a member of another.
  CreateState = [](OrtNodeComputeInfo* info, OrtNodeComputeContext*, void** state) noexcept {
    auto* const self = static_cast<part*>(info);
    *state = self;
    return status_of([&] { self->number_ = self->session_.notes.add_part(self->model_.nodes.total); });
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) noexcept {
    return status_of([&] { static_cast<part*>(self)->run(*context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) noexcept {};
}

part::~part() {
  release_if_safe(std::move(with_defaults_));
  release_if_safe(std::move(with_replacements_));
}

void part::run(OrtKernelContext& context) {
  const call tensors(context, session_.tensors);
  try {
    require_drivers();
    if (!session_.device) throw device_error(session_.lack_of_device);
    const std::vector<memory> outputs =
        (defaults_.are_given(tensors) ? with_defaults_ : with_replacements_)->run(tensors);
    for (std::size_t index = 0; index < outputs.size(); ++index)
      tensors.set_output(model_.outputs[index], outputs[index]);
  } catch (const error& fault) {
    if (!session_.options.may_fall_back) throw;
    run_on_cpu(tensors, fault.what());
  }
}

// If the input is at fault, this fails too, and as the model would without the plugin.
void part::run_on_cpu(const call& tensors, const std::string& reason) try {
  {
    const std::scoped_lock lock(mutex_);
    if (!on_cpu_) on_cpu_.emplace(model_, tensors);
  }
  on_cpu_->run(tensors);
  session_.notes.add_fallback(number_, reason);
} catch (const Ort::Exception& fault) {
  throw Ort::Exception(fmt::format("clinfer: {}\nONNX Runtime's CPU provider: {}", reason, fault.what()),
                       fault.GetOrtErrorCode());
}

}  // namespace clinfer::ort

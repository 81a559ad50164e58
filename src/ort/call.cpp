#include "ort/call.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clinfer::ort {

std::vector<tensor_view> call::inputs(std::span<const port> ports) const {
  std::vector<tensor_view> views;
  views.reserve(ports.size());
  for (const port& each : ports) views.push_back(view_of(context_.GetInput(each.place)));
  return views;
}

host_tensors call::inputs_on_host(std::span<const port> ports) const {
  host_tensors result{inputs(ports), {}};
  if (device_ == nullptr) return result;
  for (tensor_view& view : result.views) {
    result.mappings.push_back(device_->read(view.bytes).pointer<const std::byte>());
    view.bytes = {result.mappings.back().data(), view.bytes.size()};
  }
  return result;
}

memory call::memory_of(const tensor_view& input, data_types type, const engine& runner) const {
  const layout description(type, tensor(input.shape));
  return device_ != nullptr ? device_->read_for_run(input.bytes, description, runner)
                            : memory::attach(description, input.bytes.data(), input.bytes.size());
}

void call::set_output(const port& output, const memory& values) const {
  const tensor& shape = values.get_layout().size;
  const std::span<const std::byte> place = make_output(output, {shape.begin(), shape.end()}, values.size());
  if (device_ != nullptr) {
    device_->write(place, values);
  } else {
    copy_out(values, place);
  }
}

void call::set_output(const port& output, const tensor_view& on_host) const {
  const std::span<const std::byte> place = make_output(output, on_host.shape, on_host.bytes.size());
  if (device_ != nullptr) {
    device_->write_copy(place, on_host.bytes);
  } else {
    std::ranges::copy(on_host.bytes, const_cast<std::byte*>(place.data()));
  }
}

std::span<const std::byte> call::make_output(const port& output, std::span<const std::int64_t> shape,
                                             std::size_t bytes) const {
  const std::span<const std::byte> place =
      view_of(context_.GetOutput(output.place, shape.data(), shape.size())).bytes;
  if (place.size() != bytes) {
    throw internal_error(fmt::format("\"{}\" has {} bytes, but ONNX Runtime expects {}", output.value.name,
                                     bytes, place.size()));
  }
  return place;
}

}  // namespace clinfer::ort

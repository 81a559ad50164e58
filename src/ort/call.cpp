#include "ort/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace clinfer::ort {

std::vector<tensor_view> call::inputs(std::span<const port> ports) const {
  std::vector<tensor_view> views;
  views.reserve(ports.size());
  for (const port& each : ports) views.push_back(view_of(context_.GetInput(each.place)));
  return views;
}

host_tensors call::inputs_on_host(std::span<const port> ports) const {
  host_tensors result{inputs(ports), {}};
  for (tensor_view& view : result.views) {
    if (!std::exchange(view.is_on_device, false)) continue;
    result.mappings.push_back(device_->read(view.bytes).pointer<const std::byte>());
    view.bytes = {result.mappings.back().data(), view.bytes.size()};
  }
  return result;
}

memory call::memory_of(const tensor_view& input, data_types type, const engine& runner) const {
  const layout description(type, tensor(input.shape));
  return input.is_on_device ? device_->read_for_run(input.bytes, description, runner)
                            : memory::attach(description, input.bytes.data(), input.bytes.size());
}

void call::set_output(const port& output, const memory& values) const {
  const tensor& shape = values.get_layout().size;
  const tensor_view place = make_output(output, {shape.begin(), shape.end()}, values.size());
  if (place.is_on_device) {
    device_->write(place.bytes, values);
  } else {
    copy_out(values, place.bytes);
  }
}

void call::set_output(const port& output, const tensor_view& on_host) const {
  const tensor_view place = make_output(output, on_host.shape, on_host.bytes.size());
  if (place.is_on_device) {
    device_->write_copy(place.bytes, on_host.bytes);
  } else {
    std::ranges::copy(on_host.bytes, const_cast<std::byte*>(place.bytes.data()));
  }
}

tensor_view call::make_output(const port& output, std::span<const std::int64_t> shape,
                              std::size_t bytes) const {
  const tensor_view place = view_of(context_.GetOutput(output.place, shape.data(), shape.size()));
  if (place.bytes.size() != bytes) {
    throw internal_error(fmt::format("\"{}\" has {} bytes, but ONNX Runtime expects {}", output.value.name,
                                     bytes, place.bytes.size()));
  }
  return place;
}

}  // namespace clinfer::ort

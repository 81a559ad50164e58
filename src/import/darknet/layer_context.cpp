#include "import/darknet/layer_context.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "core/checked.hpp"
#include "import/elements.hpp"

namespace clinfer::darknet {

weights_reader::weights_reader(const weights_source& source) try : source_(source) {
  reject_foreign(source.bytes, "a Darknet .weights file");
  std::array<std::int32_t, 3> version{};
  require(source.bytes.size() >= sizeof version, "the file ends within its header");
  std::memcpy(version.data(), source.bytes.data(), sizeof version);
  const std::int64_t major = version[0];
  const std::int64_t minor = version[1];
  require(major >= 0 && minor >= 0, "the header has the version {}.{}; expected one such as 0.2", major,
          minor);
  // The count of images seen in training follows, in 64 bits since version 0.2.
  offset_ = 10 * major + minor >= 2 ? 20 : 16;
  is_transposed_ = major > 1000 || minor > 1000;
} catch (const error&) {
  rethrow_in(source.name);
}

host_tensor weights_reader::take(const tensor& shape) {
  const std::int64_t size = checked_product(stored_shape(shape.sizes()).count(), sizeof(float));
  const std::int64_t start = std::exchange(offset_, checked_sum(offset_, size));
  if (offset_ > std::ssize(source_.bytes)) return host_tensor::scalar(data_types::f32, 0);
  const std::string_view bytes =
      source_.bytes.substr(static_cast<std::size_t>(start), static_cast<std::size_t>(size));
  return decode(data_types::f32, shape, bytes, source_.file);
}

void weights_reader::finish() const {
  require(offset_ == std::ssize(source_.bytes), "{}: the file has {} bytes, but the layers need {}; it {}",
          source_.name, source_.bytes.size(), offset_,
          offset_ > std::ssize(source_.bytes) ? "is cut short or belongs to another network"
                                              : "belongs to another network");
}

value floats(layer_draft& net, const tensor& shape, const std::vector<double>& numbers) {
  return net.constant(host_tensor::from_reals(data_types::f32, shape, numbers));
}

value affine(layer_draft& net, value x, double factor, double shift) {
  if (factor == 1 && shift == 0) return x;
  return net.add(activation{activation_func::linear, static_cast<float>(factor), static_cast<float>(shift)},
                 {x});
}

value slice(layer_draft& net, value x, std::int64_t axis, std::int64_t start, std::int64_t count) {
  return net.add(crop{{start}, {start + count}, {axis}}, {x});
}

layer as_layer(layer_draft& net, value x, const extent& size) {
  return {net.add(reshape{{0, size.channels, size.height, size.width}}, {x}), size};
}

const layer& layer_context::earlier(std::string_view key, std::int64_t reference) const {
  const std::int64_t index = reference < 0 ? std::ssize(whole.layers) + reference : reference;
  require(index >= 0 && index < std::ssize(whole.layers), "{} has {}, which is no earlier layer", key,
          reference);
  return whole.layers[static_cast<std::size_t>(index)];
}

}  // namespace clinfer::darknet

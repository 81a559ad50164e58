#include "runtime/weights_upload.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/checked.hpp"
#include "core/deferred.hpp"
#include "core/errors.hpp"

namespace clinfer {
namespace {

std::int64_t outer_pitch(const view_axis& axis) {
  if (axis.size <= std::max<std::int64_t>(axis.block, 1)) return 0;
  return axis.block != 0 ? axis.block_stride : axis.stride;
}

// Pieces that each fill a range of the buffer, in its order. Packed weights are dense, so the axis with the
// largest pitch encloses all others.
std::vector<box> pieces_of(const view& elements, const tensor& shape) {
  const auto outermost = std::ranges::max_element(elements.axes, {}, outer_pitch);
  const auto axis = static_cast<std::size_t>(outermost - elements.axes.begin());
  // The values may lie the other way round, and should be read in whole lines of the cache even then.
  constexpr std::int64_t line = 32;
  constexpr std::int64_t largest_for_lines = 1 << 15;
  const std::int64_t block = std::max<std::int64_t>(outermost->block, 1);
  if (outer_pitch(*outermost) == 0) return slices_of(shape, axis, shape[axis]);
  return slices_of(shape, axis,
                   shape.count() / shape[axis] <= largest_for_lines ? std::lcm(block, line) : block);
}

bool lies_within(const view& elements, std::int64_t size) {
  extent last = elements.offset;
  for (const view_axis& axis : elements.axes) last += axis.at(axis.size - 1);
  return elements.offset >= 0 && last < size;
}

}  // namespace

weights_uploader::weights_uploader(detail::engine_state& device, const graph& network,
                                   progress_callback on_progress)
    : device_(device), on_progress_(std::move(on_progress)) {
  for (const node& each : network.nodes) {
    if (const host_tensor* values = each.constant()) total_ += checked_bytes(values->type(), values->count());
  }
}

std::shared_ptr<backend::buffer> weights_uploader::upload(const passes::packed_weights& packed,
                                                          std::int64_t size, const host_tensor& values) {
  std::shared_ptr<backend::buffer> buffer = device_.allocate(checked_bytes(packed.type, size));
  const view elements = packed.encoding ? dense_view(values.shape(), row_major(2)) : packed.elements;
  const std::vector<box> pieces = pieces_of(elements, values.shape());
  // Where each piece's range starts, and where the last ends.
  std::vector<std::int64_t> starts{0};
  for (const box& piece : std::span(pieces).subspan(1)) starts.push_back(view_of(piece, elements).offset);
  starts.push_back(size);
  const auto send = [&](std::size_t index, const host_tensor& part) {
    const std::int64_t start = starts[index];
    view places = view_of(pieces[index], elements);
    places.offset -= start;
    const host_tensor range(packed.type, {starts[index + 1] - start});
    require<internal_error>(lies_within(places, range.count()), "a piece of weights leaves its range");
    write_view(range.bytes().data(), places, part.converted(packed.type));
    device_.write(*buffer, checked_bytes(packed.type, start), range.bytes());
  };
  const std::size_t bytes = checked_bytes(values.type(), values.count());
  // Only `finish` tells that all is done, as tied weights may be packed twice.
  const std::size_t almost_all = total_ > 0 ? total_ - 1 : 0;
  for_each_part(values, pieces, send, [&](std::size_t sent) {
    report(std::min(done_ + bytes / pieces.size() * sent, almost_all));
  });
  done_ += bytes;
  return buffer;
}

void weights_uploader::finish() {
  if (done_ != 0) report(total_);
}

void weights_uploader::report(std::size_t done) const {
  require<cancelled>(!on_progress_ || on_progress_({done, total_}),
                     "cancelled with {} of {} bytes of weights on the device", done, total_);
}

}  // namespace clinfer

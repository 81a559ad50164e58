// Attention with relative positions (Dai and others, arXiv:1901.02860) shifts each row of a matrix one place
// further than the row below. It is spelled as a column put in front, and two reshapes with a crop between
// them. Where the rows' ends are cropped too, that column is never read, and all is a view of the matrix.
#include <utility>

#include "ops/composer.hpp"
#include "ops/operands.hpp"
#include "passes/choose_formats.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Whether a crop keeps just the places from `first` on of one axis, which counts from the end.
bool crops_from(const graph& network, const node& current, std::size_t from_end, extent first) {
  const extents& given = network[current.inputs[0]].value.shape;
  const std::size_t axis = given.rank() - from_end;
  const view whole = dense_view(given, row_major(given.rank()));
  const std::optional<view> wanted = cropped(whole, axis, first, current.value.shape[axis]);
  const std::optional<view> found = network.apply_view(current, whole);
  return wanted && found && wanted->shape() == found->shape() && same_elements(*wanted, *found);
}

// The matrices that a crop is the shift of.
std::optional<node_id> shifted_by(const graph& network, const node& last) {
  if (!last.is<crop>() || !network[last.inputs[0]].is<reshape>()) return std::nullopt;
  const node& restored = network[last.inputs[0]];
  const node& dropped = network[restored.inputs[0]];
  if (!dropped.is<crop>() || !network[dropped.inputs[0]].is<reshape>()) return std::nullopt;
  const node& turned = network[dropped.inputs[0]];
  const node& joined = network[turned.inputs[0]];
  const std::size_t rank = joined.value.shape.rank();
  if (!joined.is<concatenation>() || joined.inputs.size() != 2 || rank < 2 ||
      joined.as<concatenation>()->axis + 1 != static_cast<std::int64_t>(rank))
    return std::nullopt;

  const value_type& matrices = network[joined.inputs[1]].value;
  const extent rows = matrices.shape[rank - 2];
  const extent columns = matrices.shape[rank - 1];
  const extents swapped = ops::joined({ops::axes_between(matrices.shape, 0, rank - 2), {columns + 1, rows}});
  const bool shifts = matrices == restored.value && turned.value.shape == swapped &&
                      crops_from(network, dropped, 2, 1) && crops_from(network, last, 1, 0);
  return shifts && rows > 1 && last.value.shape[rank - 1] + rows <= columns + 1
             ? std::optional(joined.inputs[1])
             : std::nullopt;
}

// The columns are an odd number, so a GPU could store no row as vectors. More of them are never read.
node_id with_aligned_rows(graph& network, node_id id) {
  const node product = network[id];
  expander builder(network, product.labels);
  if (!product.is<gemm>() || !network[product.inputs[1]].is<permute>()) return id;
  const node turn = network[product.inputs[1]];
  const std::size_t rank = turn.value.shape.rank();
  const extent columns = turn.value.shape[rank - 1];
  const auto axis = static_cast<std::int64_t>(order_of(*turn.as<permute>(), rank).back());
  const ops::composer writer(builder);
  const ops::value places =
      writer.table(data_types::i64, {round_up(columns, 8)}, {columns},
                   [](auto sizes, std::int64_t place) { return std::min(place, sizes[0] - 1); });
  const ops::value longer = writer.add(gather{axis}, {{builder, turn.inputs[0]}, places});
  return writer.add(gemm{}, {{builder, product.inputs[0]}, longer.then(*turn.operation())}).id();
}

}  // namespace

graph view_shifts(const graph& network, const target& device) {
  return rewrite(network, [&](graph& result, node current, node_id) {
    const std::optional<node_id> source = shifted_by(result, current);
    if (!source) return result.add(std::move(current));
    const node_id aligned = device.is_cpu ? *source : with_aligned_rows(result, *source);
    expander builder(result, current.labels);
    const ops::value matrices(builder, aligned);
    const extents batches = ops::axes_between(matrices.shape(), 0, matrices.rank() - 2);
    const extent rows = matrices.size(-2);
    const extent pitch = matrices.size(-1);
    return matrices.reshaped(ops::joined({batches, {rows * pitch}}))
        .sliced(-1, rows - 1, rows * (pitch - 1))
        .reshaped(ops::joined({batches, {rows, pitch - 1}}))
        .sliced(-1, 0, current.value.shape[batches.rank() + 1])
        .id();
  });
}

}  // namespace clinfer::passes

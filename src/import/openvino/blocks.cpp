#include "import/openvino/blocks.hpp"

#include "core/deferred.hpp"
#include "import/blocks.hpp"
#include "import/compositions.hpp"
#include "ops/operands.hpp"

namespace clinfer::openvino {
namespace {

value before_conversion(layer_context& node, value which) {
  const std::vector<value> sources = node.operands_of(which, reorder{which.type});
  return sources.empty() ? which : sources.front();
}

// The axis along which one scale serves all levels: the last or the one before it.
std::optional<std::size_t> axis_of_groups(const tensor& levels, const tensor& scales) {
  if (levels.rank() != 2 && levels.rank() != 3) return std::nullopt;
  for (const std::size_t axis : {levels.rank() - 1, levels.rank() - 2}) {
    tensor wanted = levels;
    wanted[axis] = 1;
    if (scales == wanted) return axis;
  }
  return std::nullopt;
}

// Joins the groups' axis to the one before it, which counts them.
host_tensor with_groups_joined(const host_tensor& values, std::size_t axis) {
  const tensor& shape = values.shape();
  if (shape.rank() != 3) return values;
  return values.with_shape(axis == 2 ? tensor{shape[0], shape[1] * shape[2]}
                                     : tensor{shape[0] * shape[1], shape[2]});
}

}  // namespace

std::optional<value> scaled_blocks(layer_context& node, value levels, value scales) {
  const std::vector<value> difference = node.operands_of(levels, eltwise{eltwise_mode::sub});
  const value floats = difference.empty() ? levels : difference[0];
  const value stored_levels = before_conversion(node, floats);
  const value stored_scales = before_conversion(node, scales);
  const std::optional<host_tensor> codes = node.known(stored_levels);
  const std::optional<host_tensor> factors = node.known(stored_scales);
  if (!codes || !factors || stored_levels.narrow == nullptr || !ops::is_byte(stored_levels.type) ||
      !is_real(floats) || floats.type != scales.type || levels.type != scales.type)
    return std::nullopt;
  const std::optional<std::size_t> axis = axis_of_groups(codes->shape(), factors->shape());
  if (!axis) return std::nullopt;

  blocked_matrix matrix{with_groups_joined(*codes, *axis),
                        stored_levels.narrow->bits,
                        *axis + 2 - codes->shape().rank(),
                        codes->shape()[*axis],
                        deferred_conversion(with_groups_joined(*factors, *axis), scales.type),
                        {}};
  std::vector replaced{stored_levels, floats, levels, stored_scales, scales};
  if (!difference.empty()) {
    const value stored = before_conversion(node, difference[1]);
    const std::optional<host_tensor> points = node.known(stored);
    if (!points || points->shape().rank() > codes->shape().rank() ||
        (points->count() != 1 && points->shape() != factors->shape()))
      return std::nullopt;
    const host_tensor joined_points = with_groups_joined(*points, *axis);
    matrix.zero_points = stored.narrow == stored_levels.narrow
                             ? joined_points
                             : deferred_conversion(joined_points, scales.type);
    replaced.insert(replaced.end(), {stored, difference[1]});
  }
  const std::optional<value> weights = add_blocks(node, matrix);
  if (!weights) return std::nullopt;
  node.graph().supersede(replaced);
  return codes->shape().rank() == 2 ? *weights : node.add(reshape{codes->shape().sizes()}, {*weights});
}

}  // namespace clinfer::openvino

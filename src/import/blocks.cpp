#include "import/blocks.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/deferred.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"

namespace clinfer {
namespace {

// What makes signed levels the codes, which start at 0.
int offset_of(const blocked_matrix& matrix) {
  return matrix.levels.type() == data_types::i8 ? 1 << (matrix.bits - 1) : 0;
}

host_tensor packed_codes(const blocked_matrix& matrix) {
  const std::int64_t in_byte = 8 / matrix.bits;
  const auto make = [levels = matrix.levels, bits = matrix.bits, in_byte, offset = offset_of(matrix)](
                        const tensor& /*shape*/, const box& wanted) {
    host_tensor codes(data_types::u8, wanted.size);
    const std::int64_t first = wanted.start[1] * in_byte;
    const std::int64_t count = std::min(wanted.size[1] * in_byte, levels.shape()[1] - first);
    if (count <= 0) return codes;
    const host_tensor part = levels.part({{wanted.start[0], first}, {wanted.size[0], count}});
    const std::byte* next = part.bytes().data();
    for (std::int64_t row = 0; row < wanted.size[0]; ++row) {
      std::byte* const bytes = codes.bytes().data() + row * wanted.size[1];
      for (std::int64_t bit = 0; bit < count * bits; bit += bits)
        bytes[bit / 8] |= static_cast<std::byte>(std::to_integer<int>(*next++) + offset) << (bit % 8);
    }
    return codes;
  };
  const tensor shape{matrix.levels.shape()[0], matrix.scales.shape()[1] * matrix.block_size / in_byte};
  return deferred_from({&matrix.levels, 1}, data_types::u8, shape, {make});
}

// As `block_dequantize` takes them, unless they are the ones that it assumes.
std::optional<host_tensor> zero_points_of_codes(const blocked_matrix& matrix) {
  const host_tensor given = matrix.zero_points.value_or(host_tensor(matrix.levels.type(), {1, 1}));
  const int offset = offset_of(matrix);
  const auto is_usual = [&](const box& slice) {
    const std::vector<double> own = given.part(slice).reals();
    return std::ranges::count(own, (1 << (matrix.bits - 1)) - offset) == std::ssize(own);
  };
  if (std::ranges::all_of(slices_of(given.shape()), is_usual)) return std::nullopt;
  const data_types type = ops::is_float(given.type()) ? given.type() : data_types::u8;
  const auto raise = [type, offset](const host_tensor& part, const box& /*place*/) {
    std::vector<double> points = part.reals();
    for (double& point : points) point += offset;
    return host_tensor::from_reals(type, part.shape(), points);
  };
  return deferred_change(given.count() == 1 ? ops::stretched(given, matrix.scales.shape()) : given, type,
                         raise);
}

bool is_decodable(const blocked_matrix& matrix) {
  tensor blocks = matrix.levels.shape();
  if (blocks.rank() != 2 || blocks.count() == 0 || matrix.block_size < 1) return false;
  blocks[matrix.axis] = (blocks[matrix.axis] - 1) / matrix.block_size + 1;
  const bool is_even =
      matrix.block_size >= 16 && std::has_single_bit(static_cast<std::uint64_t>(matrix.block_size));
  const std::optional<host_tensor>& zero = matrix.zero_points;
  // Raising a signed zero point that is a float would round it.
  const bool has_fit_zero = !zero || ((zero->count() == 1 || zero->shape() == blocks) &&
                                      (zero->type() == matrix.levels.type() ||
                                       (zero->type() == matrix.scales.type() && offset_of(matrix) == 0)));
  return (is_even || blocks[matrix.axis] == 1) && matrix.scales.shape() == blocks && has_fit_zero &&
         ops::is_float(matrix.scales.type()) && matrix.scales.type() != data_types::f64;
}

}  // namespace

std::optional<draft::value> add_blocks(layer_draft& node, blocked_matrix matrix) {
  if (!is_decodable(matrix)) return std::nullopt;
  if (matrix.zero_points && matrix.zero_points->count() == 1)
    matrix.zero_points = matrix.zero_points->with_shape({1, 1});
  if (matrix.axis == 0) {
    matrix.levels = deferred_permutation(matrix.levels, {1, 0});
    matrix.scales = deferred_permutation(matrix.scales, {1, 0});
    if (matrix.zero_points) matrix.zero_points = deferred_permutation(*matrix.zero_points, {1, 0});
  }
  const std::int64_t depth = matrix.levels.shape()[1];
  if (matrix.block_size >= depth) matrix.block_size = round_up(depth, 8 / matrix.bits);
  std::vector inputs{node.constant(packed_codes(matrix)), node.constant(matrix.scales)};
  if (const auto zero_points = zero_points_of_codes(matrix)) inputs.push_back(node.constant(*zero_points));
  const draft::value rows = node.add(block_dequantize{matrix.bits, matrix.block_size, depth}, inputs);
  return matrix.axis == 0 ? node.add(permute{{1, 0}}, {rows}) : rows;
}

}  // namespace clinfer

// Operators that draw random numbers.
#include <array>
#include <bit>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

value drawn(node_context& node, random_tensor operation, value dimensions) {
  const auto seed = node.attribute<float>("seed");
  operation.seed = seed ? std::bit_cast<std::uint32_t>(*seed) : std::uint64_t{node.position() + 1} << 32U;
  operation.varies = !seed;
  return node.add(operation, {dimensions});
}

template <distribution Distribution, bool IsLikeInput>
void random_values(node_context& node) {
  constexpr bool is_normal = Distribution == distribution::normal;
  const data_types type = node.type("dtype", IsLikeInput ? node.input(0).type : data_types::f32);
  require(data_type_traits::is_floating_point(type), "the result is to be {}; expected a float", type);
  const float offset = node.real(is_normal ? "mean" : "low", 0);
  const random_tensor operation{.distribution = Distribution,
                                .offset = offset,
                                .spread = is_normal ? node.real("scale", 1) : node.real("high", 1) - offset,
                                .data_type = type == data_types::f16 ? type : data_types::f32};
  const value dimensions =
      IsLikeInput ? dimensions_of(node, node.input(0)) : node.constant(node.required<integers>("shape"));
  node.output(node.convert(drawn(node, operation, dimensions), type));
}

void toss_coins(node_context& node) {
  const value chances = node.input(0);
  const value hits = node.apply(eltwise_mode::less, drawn(node, {}, dimensions_of(node, chances)), chances);
  node.output(node.convert(hits, node.type("dtype", chances.type)));
}

// With Gumbel's noise added, each logit is the largest as often as its class is due.
void draw_classes(node_context& node) {
  using enum activation_func;
  const data_types type = node.type("dtype", data_types::i32);
  require(type == data_types::i32 || type == data_types::i64, "dtype is {}; expected i32 or i64", type);
  const std::int64_t samples = node.integer("sample_size", 1);
  require(samples > 0, "sample_size is {}; expected a positive number", samples);
  const value logits = node.add(permute{{0, 2, 1}}, {unsqueezed(node, node.widen(node.input(0)), {2})});
  const value uniform =
      drawn(node, {}, joined(node, {size_along(node, logits, 0), samples, size_along(node, logits, 2)}));
  // A 0 would rule out a class that may be the only one.
  const value waits = node.apply(negative, node.apply(log, node.apply(eltwise_mode::max, uniform, 0x1p-25)));
  const value scores = node.apply(eltwise_mode::sub, logits, node.apply(log, waits));
  node.output(node.convert(node.add(arg_reduce{.axes = {2}, .keep_dimensions = false}, {scores}), type));
}

constexpr std::string_view repeats = "With a `seed`, every run gives the same numbers.";

constexpr auto random_rows = std::to_array<operator_row>({
    {"Bernoulli", toss_coins, 15, repeats},
    {"Multinomial", draw_classes, 7, repeats},
    {"RandomNormal", random_values<distribution::normal, false>, 1, repeats},
    {"RandomNormalLike", random_values<distribution::normal, true>, 1, repeats},
    {"RandomUniform", random_values<distribution::uniform, false>, 1, repeats},
    {"RandomUniformLike", random_values<distribution::uniform, true>, 1, repeats},
});

}  // namespace

std::span<const operator_row> random_operators() {
  return random_rows;
}

}  // namespace clinfer::onnx

// A rewrite of the graph must keep types, and must not leave in f16 what only fitted in another form.
#include <cmath>
#include <numbers>

#include "core/memory_state.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using enum eltwise_mode;
using testing::ElementsAre;
using testing::SizeIs;

const check_options in_f16{.precisions = {f16}, .also_unoptimised = true, .allowed = {.layers = 2}};

primitive_id scalar(test_case& net, double value) {
  return net.constant(of(f32, {}, {value}));
}

// Its elements are about 16 * 1.5 * 1.5 * `size`.
primitive_id large_product(test_case& net, double size, const gemm& operation = {}) {
  return net.add(operation, {net.input(net.random(f32, {3, 16}, size, 2 * size)),
                             net.constant(net.random(f32, {16, 8}, 1, 2))});
}

TEST(Rewrites, MergedProjectionsKeepTheirTypes) {
  test_case net;
  const primitive_id x = net.input(net.random(f16, {3, 8}));
  for (int head = 0; head < 2; ++head) {
    const primitive_id biased = net.add(
        sum, {net.add(gemm{}, {x, net.constant({8, 4})}), net.constant(net.random(f32, {4}, 1e5, 2e5))});
    net.add(reshape{{3, 2, 2}}, {biased});
    net.add(reshape{{3, 2, 2}}, {net.add(gemm{}, {x, net.constant({8, 4})})});
  }
  check(net, {.precisions = {f32}});
}

TEST(Rewrites, ANormBehindAReshapeKeepsItsSquares) {
  test_case net;
  net.add(rms_norm{}, {net.add(reshape{{3, 2, 4}}, {large_product(net, 10)})});
  check(net, in_f16);
}

TEST(Rewrites, AProductIsNotStoredBeforeItsFactor) {
  test_case net;
  net.add(reduce{reduce_mode::mean, {1}}, {large_product(net, 1e4, {.alpha = 1e-3F})});
  check(net, in_f16);
}

TEST(Rewrites, AFactorStaysWhereItLetsAnOperandFit) {
  test_case net;
  const primitive_id squares = net.add(activation_func::square, net.input(net.random(f32, {3, 8}, 300, 400)));
  net.add(gemm{}, {net.add(prod, {squares, scalar(net, 1e-3)}), net.constant({8, 4})});
  check(net, {.precisions = {f16}});
}

TEST(Rewrites, ABatchNormIsNotFoldedIntoWeightsTooSmallForHalves) {
  test_case net;
  const primitive_id product =
      net.add(convolution{}, {net.input(net.random(f32, {1, 8, 3, 5}, 500, 1000)),
                              net.constant(net.random(f32, {2, 8, 1, 1}, 1e-3, 2e-3))});
  const primitive_id normalised = net.add(
      batch_norm{}, {product, net.constant(of(f32, {2}, {0, 0})), net.constant(of(f32, {2}, {1e10, 1e10}))});
  net.add(prod, {normalised, scalar(net, 1e3)});
  check(net, {.precisions = {f16}});
}

TEST(Rewrites, AskingForAnIntermediateDoesNotRoundItForOthers) {
  test_case net;
  const primitive_id squares = net.add(activation_func::square, net.input(of(f16, {1}, {300})));
  const primitive_id quotient = net.add(eltwise_mode::div, {squares, net.constant(of(f16, {}, {2000}))});
  for (const engine& device : engines()) {
    network run(device, net.description(), {.outputs = {squares, quotient}});
    for (const auto& [id, values] : net.inputs()) run.set_input_data(id, to_memory(values));
    EXPECT_THAT(to_host_tensor(run.execute().at(quotient).get_memory()).reals(), ElementsAre(45));
  }
}

TEST(Rewrites, LongSumsDoNotDrift) {
  test_case net;
  const primitive_id repeated =
      net.add(broadcast{{200'000, 128}}, {net.input(net.random(f32, {1, 128}, 0.1, 0.11))});
  net.add(reduce{reduce_mode::sum, {0}}, {repeated});
  check(net, {.precisions = {f32}});
}

std::vector<activation_func> activations_of(const test_case& net) {
  std::vector<activation_func> found;
  for (const step& work : schedule_of(net, {}).steps) {
    for (const term& each : work.terms) {
      if (const auto* function = std::get_if<activation>(&each.kind)) found.push_back(function->function);
    }
  }
  return found;
}

primitive_id gate_by(test_case& net, const primitive_id& x, const primitive_id& curve, bool halves_first) {
  const primitive_id gate = net.add(sum, {curve, scalar(net, 1)});
  if (halves_first) return net.add(prod, {net.add(prod, {scalar(net, 0.5), x}), gate});
  return net.add(prod, {net.add(prod, {x, gate}), scalar(net, 0.5)});
}

TEST(Gelu, IsRecognisedByItsConstantsInAnyOrder) {
  for (const bool halves_first : {false, true}) {
    for (const double divisor : {std::numbers::sqrt2, 1.41}) {
      test_case net;
      const primitive_id x = net.input({2, 9});
      gate_by(net, x, net.add(activation_func::erf, net.add(eltwise_mode::div, {x, scalar(net, divisor)})),
              halves_first);
      EXPECT_THAT(activations_of(net),
                  ElementsAre(divisor == 1.41 ? activation_func::erf : activation_func::gelu));
    }
  }
}

TEST(Mish, IsRecognisedOnlyAroundOneValue) {
  for (const bool is_mish : {false, true}) {
    test_case net;
    const primitive_id x = net.input(net.random(f32, {2, 9}, -4, 4));
    const primitive_id gate = net.add(activation_func::tanh, net.add(activation_func::softplus, x));
    net.add(prod, {gate, is_mish ? x : net.input({2, 9})});
    EXPECT_EQ(activations_of(net).front(), is_mish ? activation_func::mish : activation_func::softplus);
    check(net, once);
  }
}

TEST(Gelu, IsRecognisedInItsTanhForm) {
  test_case net;
  const primitive_id x = net.input(net.random(f32, {2, 9}, -4, 4));
  const primitive_id cubic = net.add(
      sum, {x, net.add(prod, {net.add(eltwise_mode::pow, {x, scalar(net, 3)}), scalar(net, 0.044715)})});
  const primitive_id inner = net.add(prod, {scalar(net, std::sqrt(2 / std::numbers::pi)), cubic});
  gate_by(net, x, net.add(activation_func::tanh, inner), true);
  EXPECT_THAT(activations_of(net), ElementsAre(activation_func::gelu_tanh));
  for (const outcome& each : check(net, {.precisions = {f32}})) EXPECT_THAT(each.kernels(), SizeIs(1));
}

}  // namespace
}  // namespace clinfer::test

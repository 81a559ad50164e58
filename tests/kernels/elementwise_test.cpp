// The expression generator and the map kernel: functions, conversions, lookups and formats.
#include <algorithm>
#include <array>

#include "core/memory_state.hpp"
#include "ops/functions.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

constexpr std::array all_types{i8, u8, f16, f32, i32, i64, boolean, bf16, i16, u16, u32, u64, f64};
// Precision changes nothing where no product is.
const check_options pointwise{.precisions = {f32}, .allowed = {.magnitude = 0.01}};
const check_options pointwise_both_ways{
    .precisions = {f32}, .also_as_gpu = true, .allowed = {.magnitude = 0.01}};

host_tensor special_values(data_types type) {
  if (type == boolean) return of(type, {3}, {0, 1, 1});
  if (data_type_traits::is_floating_point(type)) {
    const std::vector<double> values{nan,  inf,   -inf, 0,    -0.0, 1,     -1,  0.5, -2.5,
                                     3,    -3,    6.5,  1e-4, 20.5, -21,   80,  -95, 200,
                                     -200, 255.5, 3e4,  -7e4, 3e9,  -1e19, 1e30};
    return of(type, {std::ssize(values)}, values);
  }
  const std::vector<std::int64_t> values{0,
                                         1,
                                         -1,
                                         2,
                                         -3,
                                         7,
                                         31,
                                         127,
                                         -128,
                                         255,
                                         4097,
                                         -70000,
                                         INT32_MAX,
                                         INT32_MIN,
                                         INT64_MAX,
                                         INT64_MIN,
                                         (1LL << 53) + 1};
  return host_tensor::from_integers(type, {std::ssize(values)}, values);
}

constexpr std::int64_t most_candidates = 64;

// A kernel takes in only the functions that fill its space, so their inputs are stretched to that of `stack`.
primitive_id stretched(test_case& net, const host_tensor& values, std::int64_t height, std::int64_t width) {
  return net.add(broadcast{{most_candidates, height, width}}, {net.input(values)});
}

// One chain of selections puts many functions into few kernels. Plane `n` of the result is candidate `n`.
void stack(test_case& net, const std::vector<primitive_id>& candidates) {
  ASSERT_LE(std::ssize(candidates), most_candidates);
  const data_types type = net.expected(candidates.front()).type();
  const tensor shape = net.expected(candidates.front()).shape();
  host_tensor numbers(f32, {most_candidates, 1, 1});
  for (std::int64_t plane = 0; plane < most_candidates; ++plane) numbers.set_integer(plane, plane);
  const auto planes = stretched(net, numbers, shape[1], shape[2]);
  primitive_id result = candidates.front();
  for (std::size_t plane = 1; plane < candidates.size(); ++plane) {
    const auto number = net.constant(host_tensor::scalar(f32, static_cast<double>(plane)));
    const auto candidate = net.add(reorder{type}, {candidates[plane]});
    result = net.add(select{}, {net.add(eltwise_mode::equal, {planes, number}), candidate, result});
  }
}

// For each of `values` a row of them all, but with 1 for those with which it would divide by zero.
primitive_id harmless_operands(test_case& net, const host_tensor& values, const ops::function_row& row) {
  host_tensor seconds(values.type(), {values.count(), values.count()});
  for (std::int64_t place = 0; place < seconds.count(); ++place) {
    const std::int64_t second = values.integer(place % values.count());
    seconds.set_integer(place,
                        row.divides_by_zero(values.integer(place / values.count()), second) ? 1 : second);
  }
  return stretched(net, seconds, values.count(), values.count());
}

using Functions = testing::TestWithParam<data_types>;

TEST_P(Functions, ActivationsOfSpecialValues) {
  test_case net;
  const host_tensor special = special_values(GetParam());
  const auto values = stretched(net, special, 1, special.count());
  std::vector<primitive_id> results;
  for (const activation_func function : ops::all_activation_funcs()) {
    if (ops::row_of(function).accepts(GetParam()))
      results.push_back(net.add(activation{function, 0.25F, 2}, {values}));
  }
  stack(net, results);
  check(net, GetParam() == f32 ? pointwise_both_ways : pointwise);
}

TEST_P(Functions, EltwiseModesOfAllPairsOfSpecialValues) {
  test_case net;
  const host_tensor values = special_values(GetParam());
  const auto left = stretched(net, values.with_shape({values.count(), 1}), values.count(), values.count());
  const auto right = stretched(net, values, values.count(), values.count());
  std::vector<primitive_id> results;
  for (const eltwise_mode mode : ops::all_eltwise_modes()) {
    const ops::function_row& row = ops::row_of(mode);
    if (!row.accepts(GetParam())) continue;
    const bool can_fail = row.divides_by_zero != nullptr && !ops::computes_as_real(GetParam());
    results.push_back(net.add(mode, {left, can_fail ? harmless_operands(net, values, row) : right}));
  }
  stack(net, results);
  check(net, GetParam() == i64 ? pointwise_both_ways : pointwise);
}

TEST_P(Functions, ConversionsFromEveryType) {
  test_case net;
  constexpr std::int64_t count = 25;
  std::vector<primitive_id> results;
  const bool has_doubles =
      std::ranges::all_of(engines(), [](const engine& each) { return variant{each}.caps().has_doubles; });
  for (const data_types source : all_types) {
    if (source == f64 && !has_doubles) continue;
    const host_tensor special = special_values(source);
    host_tensor values(source, {count});
    std::ranges::copy(special.bytes(), values.bytes().begin());
    results.push_back(net.add(reorder{GetParam()}, {stretched(net, values, 1, count)}));
  }
  stack(net, results);
  check(net, GetParam() == i32 ? pointwise_both_ways : pointwise);
}

INSTANTIATE_TEST_SUITE_P(, Functions, testing::ValuesIn(all_types),
                         [](const auto& given) { return std::string(data_type_traits::name(given.param)); });

TEST(Map, ExpErfAndTanhKeepTheirRelativeAccuracy) {
  test_case net;
  net.add(activation_func::exp, net.input(net.random(f32, {4096}, -85, 88)));
  for (const double reach : {1e-20, 1.0, 5.0}) {
    for (const activation_func function : {activation_func::erf, activation_func::tanh})
      net.add(function, net.input(net.random(f32, {4096}, -reach, reach)));
  }
  check(net, {.precisions = {f32}, .allowed = {.magnitude = 0}});
}

TEST(Map, GeluKeepsThreeDigitsInItsTail) {
  test_case net;
  const auto tail = net.add(activation_func::gelu, net.input(net.random(f32, {256}, -4, -2)));
  network run(engines().front(), net.description());
  for (const auto& [id, values] : net.input_memory()) run.set_input_data(id, values);
  const host_tensor found = to_host_tensor(run.execute().at(tail).get_memory());
  for (std::int64_t index = 0; index < found.count(); ++index)
    EXPECT_NEAR(found.real(index) / net.expected(tail).real(index), 1, 5e-4);
}

TEST(Map, RoundsExactlyUpToWhereFloatsHaveNoFraction) {
  test_case net;
  std::vector<double> values;
  for (const double size :
       {0.0, 0.49999997, 0.5, 1.5, 2.5, 0x1p22 + 0.5, 0x1p23 - 1.5, 0x1p23 - 0.5, 0x1p23 + 1, 0x1p24 - 1})
    values.insert(values.end(), {size, -size});
  const auto whole = net.add(activation_func::round, net.input(of(f32, {std::ssize(values)}, values)));
  // Integers are compared exactly, and a reciprocal shows the sign of a zero.
  net.add(reorder{i32}, {whole});
  net.add(eltwise_mode::div, {net.constant(host_tensor::scalar(f32, 1)), whole});
  check(net, once);
}

TEST(Map, LongRowsShareWhatIsBroadcastAlongThem) {
  test_case net;
  const auto scales = net.add(activation_func::exp, net.input({3, 1}));
  net.add(eltwise_mode::div, {net.add(eltwise_mode::sub, {net.input({3, 1100}), net.input({3, 1})}), scales});
  net.add(eltwise_mode::prod, {net.input({5, 70}), net.input({5, 1})});
  check(net, once);
}

TEST(Map, BroadcastsEachOperandItsOwnWay) {
  test_case net;
  const auto sum = net.add(eltwise_mode::sum, {net.input({2, 5, 3, 7}, format::byxf), net.input({5, 1, 1}),
                                               net.constant(tensor{7}), net.input(tensor{})});
  net.add(select{}, {net.input(net.random(boolean, {2, 1, 3, 1}, 0, 1)), sum, net.constant(tensor{})});
  check(net, {.precisions = {f32}, .also_as_gpu = true});
}

TEST(Map, ReadsThroughViews) {
  test_case net;
  const auto image = net.input({2, 20, 5, 7}, format::b_fs_yx_fsv16);
  const auto part = net.add(crop{{3, -1}, {19, -8}, {1, 3}, {1, -2}}, {image});
  net.add(activation_func::exp, net.add(permute{{3, 0, 2, 1}}, {part}));
  check(net, {.precisions = {f32}, .also_as_gpu = true});
}

TEST(Map, BatchNorm) {
  test_case net;
  net.add(batch_norm{},
          {net.input({2, 19, 3, 5}), net.constant(tensor{19}), net.input(net.random(f32, {19}, 0.5, 2)),
           net.constant(tensor{19}), net.constant(tensor{19})});
  check(net, {.precisions = {f32}});
}

TEST(Gather, TakesSlicesAlongAnyAxis) {
  test_case net;
  const auto table = net.input({5, 6, 19});
  net.add(gather{0}, {net.constant({11, 24}), net.input(net.random(i64, {2, 7}, -11, 10))});
  net.add(gather{-1}, {table, net.input(net.random(i32, {3}, -19, 18))});
  net.add(gather{1},
          {net.input(net.random(i64, {3, 4, 2}, -1e15, 1e15)), net.constant(of(i32, {2}, {3, -4}))});
  check(net, {.precisions = {f32}, .also_as_gpu = true});
}

using Format = testing::TestWithParam<format>;

// The two ends have other margins, so that blocks start at other phases.
TEST_P(Format, IsReadAndWrittenWithPadding) {
  const format order = GetParam();
  const std::size_t rank = order.dimension() == 0 ? 3 : order.dimension();
  const auto leading = [&](const tensor& sizes) { return tensor(std::span(sizes.begin(), rank)); };
  test_case net;
  const auto values =
      net.input(leading({18, 35, 3, 2, 3}), order, {leading({1, 3, 0, 2, 1}), leading({0, 2, 1, 0, 1})});
  const padding margins(leading({2, 1, 1, 0, 0}), leading({1, 0, 2, 1, 1}), 7);
  net.add(reorder{.format = order, .output_padding = margins}, {net.add(activation_func::negative, values)});
  check(net, {.precisions = {f32}, .also_as_gpu = order == format::b_fs_yx_fsv16});
}

INSTANTIATE_TEST_SUITE_P(, Format, testing::ValuesIn(format::all()),
                         [](const auto& given) { return std::string(given.param.name()); });

TEST(Oclgrind, MapOfRaggedVectors) {
  test_case net(f16);
  net.add(eltwise_mode::prod, {net.input({3, 5, 7}), net.input(tensor{7})});
  check(net, {.precisions = {f16}, .also_as_gpu = true});
}

TEST(Eltwise, DividesExactlyWhereTheQuotientIsWhole) {
  host_tensor divisors(f32, {200});
  for (std::int64_t index = 0; index < divisors.count(); ++index) divisors.set_integer(index, index + 1);
  test_case net;
  const primitive_id ones = net.add(eltwise_mode::div, {net.input(divisors), net.input(divisors)});
  net.add(reorder{i32}, {ones});
  check(net, {.precisions = {f32}});
}

}  // namespace
}  // namespace clinfer::test

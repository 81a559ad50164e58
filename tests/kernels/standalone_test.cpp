// Lookups, and the kernels that take no epilogue.
#include <array>

#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::SizeIs;

// On a grid of integers, so that many ratios equal the threshold.
primitive_id boxes(test_case& net, std::int64_t lists, std::int64_t count) {
  host_tensor corners = net.random(i32, {lists, count, 4}, 0, 12).converted(f32);
  for (std::int64_t index = 0; index < corners.count(); ++index) {
    if (index % 4 >= 2) corners.set_real(index, corners.real(index - 2) + corners.real(index) - 1);
  }
  return net.input(corners);
}

host_tensor run_once(const test_case& net, const primitive_id& output, const variant& way) {
  network run(way.device, net.description(), way.options);
  for (const auto& [id, values] : net.inputs()) run.set_input_data(id, to_memory(values));
  return to_host_tensor(run.execute().at(output).get_memory()).clone();
}

TEST(Take, ComputesItsIndicesAndItsReadersInOneKernel) {
  test_case net;
  const auto rows = net.add(activation_func::negative, net.input(net.random(i32, {2, 19, 3, 7}, 0, 4)));
  const auto columns = net.input(net.random(i64, {7}, -6, 5));
  net.add(activation_func::relu,
          net.add(take{{2, 3}}, {net.input({2, 19, 5, 6}, format::b_fs_yx_fsv16), rows, columns}));
  for (const outcome& result : check(net, both_ways)) EXPECT_THAT(result.kernels(), SizeIs(1));
}

TEST(Take, CopiesDataWithBlocksOnAnIndexedAxis) {
  test_case net;
  net.add(gather{1},
          {net.input({1, 35, 2, 3}, format::b_fs_yx_fsv16), net.input(net.random(i32, {9}, -35, 34))});
  for (const outcome& result : check(net, once)) EXPECT_THAT(result.kernels(), SizeIs(2));
}

TEST(Take, FusesEmbeddingsWithTheirSumAndNorm) {
  test_case net;
  const auto embedded = [&](std::int64_t rows) {
    return net.add(gather{}, {net.constant({rows, 40}), net.input(net.random(i64, {2, 7}, 0, 8))});
  };
  net.add(layer_norm{}, {net.add(eltwise_mode::sum, {embedded(2000), embedded(9), net.constant({7, 40})})});
  for (const outcome& result : check(net, {.also_as_gpu = true})) {
    EXPECT_THAT(result.kernels(), SizeIs(1));
    EXPECT_EQ(result.plan.weight_bytes < sizeof(float) * 2000 * 40, result.way.options.precision == f16);
  }
}

TEST(Scatter, TheLastAssignmentWins) {
  test_case net;
  net.add(scatter{2}, {net.input({2, 3, 5, 4}, format::byxf),
                       net.input(net.random(i32, {2, 2, 90, 3}, -5, 3)), net.input({2, 2, 90, 3})});
  net.add(scatter{}, {net.input(net.random(i64, {40}, -1e15, 1e15)), net.input(net.random(i64, {30}, 0, 39)),
                      net.input(net.random(i64, {30}, -1e15, 1e15))});
  check(net, once);
}

TEST(Scatter, CombinesRepeatedIndices) {
  test_case net;
  const auto indices = net.input(net.random(i32, {9, 3}, -4, 3));
  for (const auto& [mode, type] :
       {std::pair{scatter_mode::sum, f16}, {scatter_mode::product, i8}, {scatter_mode::min, f32}}) {
    net.add(scatter{0, mode}, {net.input(net.random(type, {4, 5}, -9, 9)), indices,
                               net.input(net.random(type, {9, 3}, -9, 9))});
  }
  check(net, once);
}

TEST(TopK, TakesThousandsOutOfALongRow) {
  test_case net;
  const auto scores = net.input(net.random(i32, {1, 100003}, 0, 5000).converted(f32));
  net.add(top_k{.k = 2000}, {scores});
  net.add(top_k{.k = 1}, {scores});
  check(net, both_ways);
}

TEST(TopK, OrdersShortRowsWithTiesAndNan) {
  test_case net;
  net.add(top_k{.k = 5}, {net.input(of(f16, {7}, {0, nan, inf, -0.0, nan, -inf, 0}))});
  net.add(top_k{.axis = 1, .k = 37, .largest = false},
          {net.input(net.random(i8, {3, 37, 2, 5}, -9, 9), format::byxf)});
  check(net, both_ways);
}

TEST(CumulativeSum, RunsEitherWayAlongShortAndLongLines) {
  test_case net;
  const auto reals = net.input({3, 1000});
  const auto integers = net.input(net.random(i32, {513, 3}, -2e9, 2e9));
  for (const bool reverse : {false, true}) {
    net.add(cumulative_sum{.exclusive = !reverse, .reverse = reverse}, {reals});
    net.add(cumulative_sum{.axis = 0, .exclusive = reverse, .reverse = reverse}, {integers});
  }
  net.add(cumulative_sum{.axis = 0}, {reals});
  check(net, once);
}

TEST(CumulativeSum, MultipliesAndAddsExponentials) {
  test_case net;
  net.add(cumulative_sum{.axis = 1, .exclusive = true, .mode = cumulative_mode::product},
          {net.input(net.random(f32, {2, 600}, 0.9, 1.1))});
  net.add(cumulative_sum{.axis = 0, .mode = cumulative_mode::product},
          {net.input(net.random(i32, {40}, 1, 9))});
  host_tensor exponents = net.random(f32, {2, 600}, -200, 200);
  for (const std::int64_t place : {599, 598, 20}) exponents.set_real(place, -inf);
  net.add(cumulative_sum{.axis = 1, .reverse = true, .mode = cumulative_mode::log_sum_exp},
          {net.input(exponents)});
  check(net, {.precisions = {f32}, .allowed = {2}});
}

TEST(NonZero, FindsNoneSomeAndAllAtAnyLength) {
  const auto marks = [](std::int64_t length, double low, double high) {
    test_case net;
    net.add(non_zero{}, {net.input(net.random(i32, {length}, low, high).converted(boolean))});
    return net.with_symbolic_inputs(net.inputs());
  };
  const std::array cases{marks(37, 0, 1), marks(4096, 1, 1), marks(4097, 0, 0), marks(70001, 0, 0.6),
                         marks(0, 0, 1),  marks(1, 1, 1),    marks(32769, 1, 1)};
  for (const variant& way : variants_of(cases[0], both_ways))
    EXPECT_TRUE(runs_right_in_turn(cases, way, {}, true));
}

TEST(NonZero, CountsNanButNotMinusZero) {
  test_case net;
  const auto found = net.add(non_zero{}, {net.input(of(f32, {2, 2}, {-0.0, nan, 0, 1e-30}))});
  EXPECT_THAT(net.expected(found).integers(), testing::ElementsAre(1, 3, -1, -1, 2));
  check(net, once);
}

TEST(FourierTransform, OfAShortAndOfAFactoredLength) {
  test_case net;
  net.add(fourier_transform{.axis = 1, .one_sided = true}, {net.input({3, 20, 1})});
  net.add(fourier_transform{.axis = 1, .inverse = true}, {net.input({2, 576, 2})});
  check(net, {.precisions = {f32}, .allowed = {2}});
}

TEST(Standalone, ReadsAndWritesBlockedFormatsThroughCopies) {
  test_case net;
  const auto sums = net.add(cumulative_sum{1}, {net.input({1, 19, 2, 3}, format::b_fs_yx_fsv16)});
  net.add(reorder{.format = format::b_fs_yx_fsv16}, {sums});
  check(net, once);
}

TEST(BoxSuppression, KeepsWhatTheGreedyWalkKeeps) {
  test_case net;
  const std::vector inputs{boxes(net, 3, 601), net.input(net.random(boolean, {3, 601}, 0, 3))};
  net.add(box_suppression{}, inputs);
  net.add(box_suppression{.iou_threshold = 1.0F / 3, .pixel_offset = 1, .limit = 41}, inputs);
  check(net, both_ways);
}

// Ordinary ones, and then large, inverted, empty, far, infinite and unused ones.
void add_regions(test_case& net, const primitive_id& data, std::initializer_list<roi_align> alignments,
                 std::initializer_list<roi_pooling> poolings) {
  const std::vector<std::array<double, 5>> rows{
      {0, 0, 0, 12, 8},      {1, 2.3, 4.1, 6.7, 6.2},   {1, 10, 2, 18, 12},    {0, -3, -3, 7, 7},
      {1, -41, -30, 90, 77}, {0, -9000, 1, 5000, 9},    {1, 9, 8, 1, 2},       {0, 9, 1, 2, 8},
      {1, 3, 3, 3, 3},       {0, 5e3, 5e3, 6e3, 6e3},   {0, -6e3, 0, -5e3, 4}, {1, -1e9, -1e20, 1e9, 3e38},
      {0, 0, 0, inf, inf},   {1, -inf, -inf, inf, inf}, {0, inf, 0, -inf, 4},  {1, 0, nan, 4, 4},
      {-1, -1, -1, -1, -1}};
  std::vector<double> numbers;
  for (const auto& row : rows) numbers.insert(numbers.end(), row.begin(), row.end());
  const auto regions = net.input(of(f32, {std::ssize(rows), 5}, numbers));
  const auto items = net.add(reorder{i64}, {net.add(gather{1}, {regions, net.constant(of(i32, {}, {0}))})});
  const auto corners = net.add(crop{{0, 1}, {std::ssize(rows), 5}}, {regions});
  for (const roi_align& operation : alignments) net.add(operation, {data, corners, items});
  for (const roi_pooling& operation : poolings) net.add(operation, {data, regions});
}

TEST(Regions, ArePooledWhateverTheirSize) {
  using enum roi_mode;
  test_case net;
  add_regions(
      net, net.input({2, 18, 5, 7}),
      {{average, 2, 3, 0.5F}, {average, 2, 3, 1, 2, false}, {max, 3, 2, 1, 0, false}, {max, 3, 2, 1, 3}},
      {{max, 2, 3, 0.5F}, {average, 3, 2, 1, true}});
  check(net, both_ways);
}

TEST(Regions, ReadBlocksOfHalvesInPlace) {
  test_case net(f16);
  add_regions(net, net.input({2, 32, 5, 7}, format::b_fs_yx_fsv16), {{.height = 2, .width = 2}}, {});
  for (const outcome& result : check(net, {.precisions = {f16}, .also_as_gpu = true}))
    EXPECT_THAT(result.kernels(), SizeIs(2));
}

TEST(Regions, KeepTheirCornersInF32) {
  test_case net;
  const auto corners = net.add(gemm{}, {net.input({3, 8}), net.weights({8, 4})});
  net.add(roi_align{}, {net.input({1, 1, 4, 4}), corners, net.input(host_tensor(i32, {3}))});
  const schedule work = schedule_of(net, target_of(plain_gpu(), f16));
  EXPECT_EQ(work.steps.back().anchor_inputs.at(1).type, f32);
}

TEST(Oclgrind, StandaloneKernels) {
  test_case net;
  net.add(box_suppression{}, {boxes(net, 2, 70), net.input(net.random(boolean, {2, 70}, 0, 3))});
  add_regions(net, net.input({2, 5, 3, 4}), {{.width = 2}}, {{.height = 2}});
  net.add(top_k{.k = 40}, {net.input({2, 150})});
  net.add(cumulative_sum{}, {net.input({2, 300})});
  net.add(scatter{}, {net.input(tensor{5}), net.input(net.random(i32, {70}, -5, 4)), net.input(tensor{70})});
  check(net, both_ways);
}

// The devices of other back ends must refuse a custom kernel.
std::vector<engine> opencl_engines() {
  test_case net;
  const auto result =
      net.add(custom{"__kernel void none(__global float* y) {}", "none"}, {net.input(tensor{1})});
  std::vector<engine> found;
  for (const engine& device : engines()) {
    if (variant{device}.caps().language == dialect::opencl) {
      found.push_back(device);
    } else {
      EXPECT_THAT([&] { run_once(net, result, {device}); }, throws<unsupported>("needs an OpenCL device"));
    }
  }
  return found;
}

TEST(Custom, SeesDenseTensorsOfTheDeclaredTypes) {
  // Each work-group reverses one row.
  const custom mirror{.source = R"(
      __kernel void mirror(__global const float* x, __global const half* shift, __global float* y) {
        __local float row[4];
        const int place = get_global_id(1) * 4 + get_global_id(0);
        row[get_local_id(0)] = x[place] + vload_half(get_global_id(1), shift);
        barrier(CLK_LOCAL_MEM_FENCE);
        y[place] = row[3 - get_local_id(0)];
      })",
                      .entry_point = "mirror",
                      .global_size = {4, 2},
                      .local_size = {4, 1}};
  test_case net;
  const auto sizes = net.add(activation_func::abs, net.input(of(f32, {4, 2}, {-1, 5, 2, -6, 3, 7, 4, 8})));
  const auto shift = net.add(activation_func::negative, net.input(of(f16, {2}, {-10, -20})));
  const auto result = net.add(concatenation{1}, {net.constant(of(f32, {2, 1}, {0, 0})),
                                                 net.add(mirror, {net.add(permute{}, {sizes}), shift})});
  for (const engine& device : opencl_engines()) {
    for (const data_types precision : {f32, f16}) {
      EXPECT_TRUE(is_close(run_once(net, result, {device, {.precision = precision}}),
                           of(f32, {2, 5}, {0, 14, 13, 12, 11, 0, 28, 27, 26, 25})));
    }
  }
}

TEST(Custom, RunsOnConstantsAndBlamesItsAuthorForFaults) {
  const std::string twice =
      "__kernel void twice(__global const int* x, __global int* y) {"
      "  y[get_global_id(0)] = 2 * x[get_global_id(0)];"
      "}";
  for (const engine& device : opencl_engines()) {
    const auto run = [&](const custom& operation, std::size_t inputs = 1) {
      test_case net;
      const auto result = net.add(operation, std::vector(inputs, net.constant(of(i32, {3}, {1, 2, 3}))));
      return run_once(net, result, {device});
    };
    EXPECT_TRUE(is_close(run({twice, "twice"}), of(i32, {3}, {2, 4, 6})));
    EXPECT_THAT([&] { run({"__kernel void broken() { misspelt; }", "broken"}); }, throws("misspelt"));
    EXPECT_THAT([&] { run({twice, "thrice"}); }, throws("thrice"));
    EXPECT_THAT([&] { run({twice, "twice"}, 2); }, throws("has 2 parameters, but should have 3"));
    EXPECT_THAT([&] { run({twice, "twice", {}, {}, {1 << 20}, {1 << 20}}); }, throws("the device allows"));
  }
}

}  // namespace
}  // namespace clinfer::test

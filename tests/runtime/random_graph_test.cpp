// Seeded random graphs against the host reference. A graph that fails is shrunk before it is reported.
#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "graph/graph.hpp"
#include "graph/listing.hpp"
#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

// Each seed after the first adds one operation, which fits whatever came before. So any may be dropped.
using recipe = std::vector<std::uint32_t>;

class graph_maker {
 public:
  explicit graph_maker(const recipe& seeds) : generator_(seeds.front()) {
    values_.push_back(new_input({pick({1, 2}), pick({3, 8, 16, 20, 32}), pick({1, 4, 5}), pick({3, 6, 7})}));
    for (const std::uint32_t seed : std::span(seeds).subspan(1)) {
      generator_.seed(seed);
      const primitive_id source = chance(2) ? values_.back() : any_of(values_);
      values_.push_back(add_operation(source));
      if (chance(6)) add_output(values_.back());
    }
    for (const primitive_id& id : values_) {
      if (id == values_.back() || !is_read(id)) add_output(id);
    }
  }

  const test_case& made() const { return net_; }

 private:
  bool chance(std::uint32_t one_in) { return generator_() % one_in == 0; }
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(generator_()) % limit; }
  template <class Range>
  Range::value_type any_of(const Range& choices) {
    return std::data(choices)[generator_() % choices.size()];
  }
  template <class Choice>
  Choice pick(std::initializer_list<Choice> choices) {
    return any_of(choices);
  }

  tensor size_of(const primitive_id& id) const { return net_.expected(id).shape(); }
  bool is_read(const primitive_id& id) const {
    return std::ranges::any_of(net_.description().get_nodes(), [&](const topology::node& each) {
      return std::ranges::count(each.inputs, id) != 0;
    });
  }

  format any_format() {
    return pick({format::bfyx, format::byxf, format::yxfb, format::b_fs_yx_fsv16, format::b_fs_yx_fsv4});
  }
  padding any_padding() {
    return chance(3) ? padding({0, below(5), below(2), 1}, {0, 0, 1, below(2)}) : padding();
  }
  primitive_id new_input(const tensor& shape) {
    const format order = any_format();
    return net_.input(shape, order, any_padding());
  }
  void add_output(const primitive_id& id) {
    net_.output(chance(2) ? id : net_.add(reorder{f32, any_format(), any_padding()}, {id}));
  }

  // One that exists already if there is one, or else a new input.
  template <class Predicate>
  primitive_id partner(const tensor& shape, Predicate fits) {
    std::vector<primitive_id> found;
    std::ranges::copy_if(values_, std::back_inserter(found),
                         [&](const auto& id) { return fits(size_of(id)); });
    return chance(4) ? new_input(shape) : any_of(found);
  }

  primitive_id add_operation(const primitive_id& source) {
    const tensor shape = size_of(source);
    switch (below(12)) {
      case 0:
      case 1: return add_convolution(source);
      case 2: return add_pooling(source);
      case 3:
        return net_.add(pick({activation_func::relu, activation_func::tanh, activation_func::abs}), source);
      case 4:
      case 5: return add_eltwise(source);
      case 6: return add_reduction(source);
      case 7: return add_concatenation(source);
      case 8: return net_.add(gemm{}, {source, add_matrix(shape)});
      case 9:
        return net_.add(
            gather{1},
            {source, net_.input(net_.random(i32, {pick({2, 8})}, 0, static_cast<double>(shape[1] - 1)))});
      default: return add_view(source);
    }
  }

  primitive_id add_convolution(const primitive_id& source) {
    const std::int64_t features = size_of(source)[1];
    const std::int64_t groups = chance(4) ? features : features % 2 == 0 && chance(4) ? 2 : 1;
    const std::int64_t outputs = groups * (groups > 2 ? 1 : pick({3, 8, 16, 32}));
    const std::int64_t window = pick({1, 3});
    const convolution operation{
        .stride = {1, pick({1, 1, 2})}, .pad = {window / 2, window / 2}, .groups = groups};
    std::vector inputs{source, net_.weights({outputs, features / groups, window, window})};
    if (chance(2)) inputs.push_back(net_.constant(tensor{outputs}));
    return net_.add(operation, inputs);
  }

  primitive_id add_matrix(const tensor& left) {
    const tensor shape{pick<std::int64_t>({1, left[0]}), pick<std::int64_t>({1, left[1]}), left[3],
                       pick({5, 8})};
    return chance(2) ? net_.constant(shape) : new_input(shape);
  }

  primitive_id add_pooling(const primitive_id& source) {
    const pooling_mode mode =
        pick({pooling_mode::max, pooling_mode::average, pooling_mode::average_no_padding});
    return net_.add(pooling{.mode = mode, .size = {3, 3}, .stride = {pick({1, 2}), 1}, .pad = {1, 1}},
                    {source});
  }

  primitive_id add_eltwise(const primitive_id& source) {
    const tensor shape = size_of(source);
    const auto broadcasts = [&](const tensor& other) {
      return std::ranges::equal(shape, other,
                                [](auto one, auto two) { return one == two || one == 1 || two == 1; });
    };
    const primitive_id other = chance(4) ? net_.constant({shape[1], 1, 1}) : partner(shape, broadcasts);
    return net_.add(pick({eltwise_mode::sum, eltwise_mode::prod, eltwise_mode::max}), {source, other});
  }

  primitive_id add_reduction(const primitive_id& source) {
    if (chance(3)) return net_.add(softmax{below(4)}, {source});
    const auto axes = pick<std::vector<std::int64_t>>({{1}, {3}, {2, 3}, {0, 2}});
    return net_.add(reduce{pick({reduce_mode::mean, reduce_mode::max}), axes}, {source});
  }

  primitive_id add_concatenation(const primitive_id& source) {
    const tensor shape = size_of(source);
    const auto axis = pick<std::size_t>({0, 1, 1, 1, 2, 3});
    const auto fits = [&](tensor other) {
      other[axis] = shape[axis];
      return other == shape;
    };
    return net_.add(concatenation{static_cast<std::int64_t>(axis)}, {partner(shape, fits), source});
  }

  primitive_id add_view(const primitive_id& source) {
    const tensor shape = size_of(source);
    const std::int64_t axis = below(4);
    const std::int64_t start = below(shape[static_cast<std::size_t>(axis)]);
    switch (below(5)) {
      case 0:
        return net_.add(permute{pick<std::vector<std::int64_t>>(
                            {{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}, {1, 0, 2, 3}})},
                        {source});
      case 1:
        return net_.add(
            reshape{pick<std::vector<std::int64_t>>({{0, 0, 1, -1}, {0, -1, 1, 1}, {1, -1, 0, 0}})},
            {source});
      case 2: return net_.add(crop{{start}, {INT32_MIN}, {axis}, {-1}}, {source});
      case 3: return net_.add(broadcast{{shape[0], 1, shape[2] == 1 ? 3 : 1, 1}}, {source});
      default: return net_.add(crop{{start}, {INT32_MAX}, {axis}, {pick({1, 1, 2})}}, {source});
    }
  }

  std::mt19937 generator_;
  test_case net_;
  std::vector<primitive_id> values_;  // All have four axes.
};

// Sums that cancel leave small results with the errors of inputs, which are about 1.
tolerance allowed_for(const recipe& seeds) {
  return {.layers = static_cast<int>(seeds.size() + 1) / 2, .magnitude = 1};
}

testing::AssertionResult runs_right(const recipe& seeds, const variant& way) {
  return runs_right(graph_maker(seeds).made(), way, allowed_for(seeds));
}

recipe shrunk(recipe seeds, const variant& way) {
  for (std::size_t index = seeds.size(); index-- > 1;) {
    recipe shorter = seeds;
    shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(index));
    if (!runs_right(shorter, way)) seeds = std::move(shorter);
  }
  return seeds;
}

std::string describe(const test_case& net) {
  std::string text = to_string(from_topology(net.description(), net.description().get_output_ids()));
  for (const topology::node& each : net.description().get_nodes()) {
    text += fmt::format("{} is {}\n", each.id, net.expected(each.id).shape());
  }
  return text;
}

recipe recipe_of(std::uint32_t number) {
  std::mt19937 generator(number);
  recipe seeds(4 + number % 7);
  std::ranges::generate(seeds, std::ref(generator));
  return seeds;
}

using RandomGraph = testing::TestWithParam<std::uint32_t>;

TEST_P(RandomGraph, MatchesTheReference) {
  const std::uint32_t number = GetParam();
  const recipe seeds = recipe_of(number);
  for (const engine& device : engines()) {
    variant way{device, {.precision = number % 4 < 2 ? f32 : f16}};
    if (way.caps().is_cpu() && number % 2 == 1) way.hooks.device = plain_gpu();
    if (runs_right(seeds, way)) continue;
    const recipe smallest = shrunk(seeds, way);
    ADD_FAILURE() << runs_right(smallest, way).message() << "\n" << describe(graph_maker(smallest).made());
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraph, testing::Range(0U, runs_full_tests() ? 200U : 8U));

using RandomShapes = testing::TestWithParam<std::uint32_t>;

// The sizes lie on both sides of what plans guard: 0, 1, a window's reach, a pack, a block and a tile.
TEST_P(RandomShapes, MatchTheReferenceOneAfterAnother) {
  const std::uint32_t number = GetParam();
  const recipe seeds = recipe_of(number);
  const graph_maker maker(seeds);
  constexpr std::array sizes{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33};
  std::mt19937 generator(number);
  std::vector<test_case> cases(runs_full_tests() ? 10 : 4);
  for (test_case& each : cases) {
    each = resized(maker.made(), [&](std::int64_t size) -> std::int64_t {
      return size == 1 && generator() % 4 != 0 ? 1 : sizes.at(generator() % sizes.size());
    });
  }
  for (const engine& device : engines()) {
    variant way{device, {.precision = number % 4 < 2 ? f32 : f16}};
    if (way.caps().is_cpu() && number % 2 == 1) way.hooks.device = plain_gpu();
    EXPECT_TRUE(runs_right_in_turn(cases, way, allowed_for(seeds), true)) << describe(maker.made());
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomShapes, testing::Range(0U, runs_full_tests() ? 200U : 2U));

// Without kernels to build, many more graphs can go through the passes and the selector.
TEST(RandomGraphs, AreLoweredForEitherKindOfDevice) {
  device_caps cpu = plain_gpu();
  cpu.info.type = device_type::cpu;
  cpu.vector_width = 8;
  cpu.info.matrix_cores = matrix_cores_of(cpu);
  for (std::uint32_t number = 1000; number < 1500; ++number) {
    const graph_maker maker(recipe_of(number));
    const kernels::selector choices{number % 2 == 0 ? cpu : plain_gpu(),
                                    {kernels::matrix_core::cpu, kernels::matrix_core::portable}};
    const auto lower = [&] {
      const schedule work = schedule_of(maker.made(), target_of(choices.device, number % 4 < 2 ? f32 : f16));
      for (const step& each : work.steps) EXPECT_FALSE(kernels::lower(each, choices).launches.empty());
    };
    EXPECT_NO_THROW(lower()) << describe(maker.made());
  }
}

}  // namespace
}  // namespace clinfer::test

#include "core/deferred.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <random>
#include <thread>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "core/parallel.hpp"
#include "core/throws.hpp"

namespace clinfer {
namespace {

host_tensor numbered_elements(const tensor& shape, std::int64_t first = 0) {
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(shape.count()));
  std::iota(numbers.begin(), numbers.end(), first);
  return host_tensor::from_integers(data_types::i32, shape, numbers);
}

host_tensor put_off(const host_tensor& values) {
  const auto make = [values](const tensor& shape, const box& wanted) {
    return values.with_shape(shape).part(wanted);
  };
  return {values.type(), values.shape(), element_recipe{make, true}};
}

TEST(Deferred, PartsOfDerivedTensorsHoldTheRightElementsAndMakeNothingWhole) {
  std::mt19937 generator(1);  // NOLINT(cert-msc*): tests must repeat
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(generator() % limit); };
  for (int round = 0; round < 200; ++round) {
    const tensor shape{1 + below(40), 1 + below(5), 1 + below(40)};
    const auto axis = static_cast<std::size_t>(below(3));
    std::vector<std::size_t> order{0, 1, 2};
    std::ranges::shuffle(order, generator);
    const std::vector halves{put_off(numbered_elements(shape)), put_off(numbered_elements(shape, 10'000))};
    tensor joined = shape;
    joined[axis] *= 2;
    const host_tensor derived = deferred_conversion(
        deferred_permutation(deferred_concatenation(halves, axis, {data_types::i32, joined}), order),
        data_types::f32);

    box wanted{shape, shape};
    for (std::size_t each = 0; each < 3; ++each) {
      wanted.start[each] = below(derived.shape()[each]);
      wanted.size[each] = 1 + below(derived.shape()[each] - wanted.start[each]);
    }
    std::vector<double> expected;
    for (std::int64_t index = 0; index < wanted.size.count(); ++index) {
      tensor place = shape;
      place[order[0]] = wanted.start[0] + index / (wanted.size[1] * wanted.size[2]);
      place[order[1]] = wanted.start[1] + index / wanted.size[2] % wanted.size[1];
      place[order[2]] = wanted.start[2] + index % wanted.size[2];
      const std::int64_t first = place[axis] / shape[axis] * 10'000;
      place[axis] %= shape[axis];
      expected.push_back(static_cast<double>(first + (place[0] * shape[1] + place[1]) * shape[2] + place[2]));
    }
    ASSERT_EQ(derived.part(wanted).reals(), expected) << round;
    EXPECT_TRUE(derived.is_deferred() && halves[0].is_deferred());
  }
}

TEST(Deferred, ElementsAreMadeOnceAndKeepWhatIsWrittenToThem) {
  const host_tensor values = numbered_elements({700, 500});
  const host_tensor later = put_off(values);
  const memory handle = to_memory(later);
  EXPECT_TRUE(handle.is_the_same_buffer(to_memory(later.with_shape({500, 700}))));
  EXPECT_TRUE(to_host_tensor(handle).is_deferred());
  EXPECT_EQ(later.clone().integers(), values.integers());
  EXPECT_TRUE(later.is_deferred());

  const auto elements = handle.pointer<std::int32_t>();
  EXPECT_EQ(elements[349'999], 349'999);
  elements[501] = -1;
  EXPECT_THAT(later.part({{1, 0}, {1, 2}}).integers(), testing::ElementsAre(500, -1));
}

TEST(Deferred, AnotherShapeOfARearrangedTensorIsRight) {
  const host_tensor turned = deferred_permutation(put_off(numbered_elements({2, 3})), {1, 0});
  EXPECT_THAT(turned.with_shape({6}).part({{1}, {3}}).integers(), testing::ElementsAre(3, 1, 4));
}

TEST(Deferred, AChainOfAnyLengthFitsTheStack) {
  host_tensor values = put_off(numbered_elements({2, 3}));
  for (int turn = 0; turn < 50'001; ++turn) values = deferred_permutation(values, {1, 0});
  EXPECT_THAT(values.integers(), testing::ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(Deferred, ComparesToTheLastElement) {
  const host_tensor values = numbered_elements({700, 500});
  host_tensor other = values.clone();
  EXPECT_TRUE(std::is_eq(compare_elements(put_off(values), other)));
  other.set_integer(other.count() - 1, 0);
  EXPECT_TRUE(std::is_gt(compare_elements(put_off(values), put_off(other))));
  EXPECT_TRUE(std::is_lt(compare_elements(other, put_off(values))));
}

TEST(ForEachIndex, ReportsOnlyOnItsOwnThreadAndEndsWithTheCount) {
  for (const std::size_t threads : {0, 3}) {
    std::atomic<std::size_t> sum = 0;
    std::vector<std::size_t> heard;
    for_each_index(
        100, threads, [&](std::size_t index, const std::stop_token&) { sum += index; },
        [&, own = std::this_thread::get_id()](std::size_t done) {
          EXPECT_EQ(std::this_thread::get_id(), own);
          heard.push_back(done);
        });
    EXPECT_EQ(sum, 4950U);
    EXPECT_EQ(heard.front(), 0U);
    EXPECT_EQ(heard.back(), 100U);
  }
}

TEST(ForEachIndex, TheFirstFailureStopsTheOthersAndIsTheOneThrown) {
  const auto work = [](std::size_t index, const std::stop_token& stop) {
    require(index != 1, "the cause");
    while (!stop.stop_requested()) std::this_thread::yield();
    fail<cancelled>("an effect");
  };
  EXPECT_THAT([&] { for_each_index(100, 2, work); }, throws<invalid_input>("the cause"));
}

}  // namespace
}  // namespace clinfer

#include "core/extent.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "core/symbol_table.hpp"

namespace clinfer {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using symbol_pair = std::array<std::int64_t, 2>;

struct Extent : testing::Test {
  bool serves(const symbol_pair& symbols) const { return table.evaluate(symbols).has_value(); }

  symbol_table table;
  const extent height = table.add_symbol("height", 20, 2);
  const extent width = table.add_symbol("width", 30, 2);
};

TEST_F(Extent, EqualFormulasAreEqualWithoutAGuard) {
  const std::vector<std::string> before = table.guards();
  EXPECT_TRUE((height + 1) * width == width + width * height);
  EXPECT_TRUE(height * width * 4 / (2 * width) == 2 * height);
  EXPECT_TRUE(height * 8 % 4 == 0);
  EXPECT_FALSE(height == 1);
  EXPECT_TRUE(height * width >= 4);
  EXPECT_FALSE((height - height).varies());
  EXPECT_EQ(table.guards(), before);
}

TEST_F(Extent, AComparisonGuardsItsAnswer) {
  EXPECT_TRUE(height >= 7);
  EXPECT_FALSE(width % 8 == 0);
  EXPECT_TRUE(serves({7, 9}));
  EXPECT_FALSE(serves({6, 9}));
  EXPECT_FALSE(serves({7, 16}));
  EXPECT_THAT(table.guards(symbol_pair{6, 9}), ElementsAre("7 <= height"));
  EXPECT_THAT(table.guards(symbol_pair{7, 9}), IsEmpty());
}

TEST_F(Extent, AConversionFixesItsValue) {
  EXPECT_EQ(std::int64_t{height}, 20);
  EXPECT_TRUE(serves({20, 5}));
  EXPECT_FALSE(serves({21, 5}));
}

TEST_F(Extent, CautiousQuestionsLeaveNoGuard) {
  EXPECT_FALSE(is_surely_multiple(height, 4));
  EXPECT_TRUE(is_surely_multiple(round_up(height, 8) * width, 4));
  EXPECT_FALSE(is_surely_at_most(height, width));
  const extent larger = max_of(height, width);
  EXPECT_EQ(table.evaluate(symbol_pair{41, 3}).value()[larger], 41);
}

TEST_F(Extent, SizesThatMustBeEqualBecomeOne) {
  EXPECT_TRUE(width == height + 10);
  EXPECT_TRUE(table.solve());
  EXPECT_TRUE(is_surely_equal(table.resolved(width), table.resolved(height) + 10));
  EXPECT_FALSE(serves({5, 5}));
}

TEST_F(Extent, ShapesThatOverflowAreNotServed) {
  const extent count = height * width;
  EXPECT_EQ(table.evaluate(symbol_pair{1 << 20, 1 << 20}).value()[count], std::int64_t{1} << 40);
  EXPECT_FALSE(serves({std::int64_t{1} << 40, std::int64_t{1} << 40}));
}

// A random program with branches, the same for integers and for extents.
template <class Number>
std::vector<Number> compute(std::uint32_t seed, Number first, Number second) {
  std::mt19937 generator(seed);
  std::vector<Number> made{first, second, 1, 2, 3, 8};
  for (int count = 0; count < 6; ++count) {
    const Number left = made[generator() % made.size()];
    const Number right = made[generator() % made.size()];
    const auto divisor = static_cast<std::int64_t>(generator() % 8 + 1);
    switch (generator() % 9) {
      case 0: made.push_back(left + right); break;
      case 1: made.push_back(left - right); break;
      case 2: made.push_back(left * made[generator() % 6]); break;
      case 3: made.push_back(left / divisor); break;
      case 4: made.push_back(right == 0 ? left : left / right); break;
      case 5: made.push_back(left % divisor); break;
      case 6: made.push_back(left < right ? left : right); break;
      case 7: made.push_back(left == right ? divisor : 0); break;
      default:
        if constexpr (std::is_same_v<Number, extent>) {
          made.push_back(max_of(left, right));
        } else {
          made.push_back(std::max(left, right));
        }
    }
  }
  return made;
}

TEST(Extents, AgreeWithIntegersWhereverTheirGuardsHold) {
  int served = 0;
  for (std::uint32_t seed = 0; seed < 2000; ++seed) {
    std::mt19937 generator(seed);
    const auto draw = [&] { return static_cast<std::int64_t>(generator() % 20 + 2); };
    const symbol_pair example{draw(), draw()};
    symbol_table table;
    const extent first = table.add_symbol("first", example[0], 2);
    const std::vector<extent> formulas = compute(seed, first, table.add_symbol("second", example[1], 2));
    ASSERT_TRUE(table.evaluate(example)) << "seed " << seed;
    for (int trial = 0; trial < 20; ++trial) {
      const symbol_pair symbols = trial == 0 ? example : symbol_pair{draw(), draw()};
      const std::optional<size_values> sizes = table.evaluate(symbols);
      if (!sizes) continue;
      ++served;
      std::vector<std::int64_t> found(formulas.size());
      std::ranges::transform(formulas, found.begin(), [&](extent each) { return (*sizes)[each]; });
      ASSERT_EQ(found, compute(seed, symbols[0], symbols[1])) << "seed " << seed;
    }
  }
  EXPECT_GT(served, 20'000);
}

TEST_F(Extent, TheTextOfAFormulaThatSharesItsPartsIsCutShort) {
  extent size = height;
  for (int level = 0; level < 60; ++level) size = max_of(size / 2 + width, size / 3 + level);
  EXPECT_THAT(formula_text(size),
              testing::AllOf(testing::HasSubstr("..."), testing::SizeIs(testing::Lt(2000))));
}

}  // namespace
}  // namespace clinfer

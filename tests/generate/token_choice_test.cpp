#include <cmath>

#include "core/memory_state.hpp"
#include "ops/ops.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;

struct choice_rule {
  double temperature = 1;
  double top_k = 0;
  double top_p = 1;
};

std::vector<host_tensor> choice_inputs(const host_tensor& logits, const host_tensor& draws,
                                       const choice_rule& rule) {
  return {logits, draws, of(f32, {1}, {rule.temperature}), of(i64, {1}, {rule.top_k}),
          of(f32, {1}, {rule.top_p})};
}

test_case choice_case(const host_tensor& logits, const host_tensor& draws, const choice_rule& rule) {
  test_case net;
  std::vector<primitive_id> inputs;
  for (const host_tensor& values : choice_inputs(logits, draws, rule)) inputs.push_back(net.input(values));
  net.add(token_choice{}, inputs);
  return net;
}

// On the host and by each kind of kernel. One program serves all calls, as its axes are symbolic.
std::vector<std::vector<std::int64_t>> choices_of(const host_tensor& logits, const std::vector<double>& draws,
                                                  const choice_rule& rule) {
  static std::vector<network> networks = [] {
    topology net;
    net.add("tokens", token_choice{},
            {net.input("0", {f32, {"rows", "vocabulary"}}), net.input("1", {f32, {"rows"}}),
             net.input("2", {f32, {1}}), net.input("3", {i64, {1}}), net.input("4", {f32, {1}})});
    std::vector<network> made;
    for (const variant& way : variants_of(choice_case(of(f32, {1}, {0}), of(f32, {}, {0}), {}), both_ways))
      made.emplace_back(make_program(way.device, net, way.options, way.hooks));
    return made;
  }();
  const std::vector<host_tensor> inputs = choice_inputs(logits, of(f32, {std::ssize(draws)}, draws), rule);
  std::vector<std::vector<std::int64_t>> found{ops::evaluate(token_choice{}, inputs).integers()};
  for (network& run : networks) {
    for (std::size_t index = 0; index < inputs.size(); ++index)
      run.set_input_data(std::to_string(index), to_memory(inputs[index]));
    found.push_back(to_host_tensor(run.execute().at("tokens").get_memory()).integers());
  }
  return found;
}

std::vector<std::vector<std::int64_t>> choices_in_row(const std::vector<double>& row,
                                                      const std::vector<double>& draws,
                                                      const choice_rule& rule = {}) {
  std::vector<double> rows;
  while (rows.size() < draws.size() * row.size()) rows.insert(rows.end(), row.begin(), row.end());
  return choices_of(of(f32, {std::ssize(draws), std::ssize(row)}, rows), draws, rule);
}

template <class... Tokens>
auto all_are(Tokens... tokens) {
  return testing::Each(ElementsAre(tokens...));
}

const std::vector<double> tenths{std::log(0.1), std::log(0.4), std::log(0.2), std::log(0.3)};

TEST(TokenChoice, WalksFromTheLikeliestDown) {
  EXPECT_THAT(choices_in_row(tenths, {0, 0.39, 0.41, 0.69, 0.71, 0.89, 0.91, 0.99999994}),
              all_are(1, 1, 3, 3, 2, 2, 0, 0));
  // The squares are 16, 9, 4 and 1 of 30.
  EXPECT_THAT(choices_in_row(tenths, {0.53, 0.54, 0.83, 0.84, 0.97}, {.temperature = 0.5}),
              all_are(1, 3, 3, 2, 0));
}

TEST(TokenChoice, TakesTopPOfWhatTopKLeaves) {
  EXPECT_THAT(choices_in_row(tenths, {0.57, 0.58, 0.999}, {.top_k = 2}), all_are(1, 3, 3));
  EXPECT_THAT(choices_in_row(tenths, {0.77, 0.78, 0.999}, {.top_p = 0.75}), all_are(3, 2, 2));
  EXPECT_THAT(choices_in_row(tenths, {0.57, 0.58, 0.999}, {.top_k = 3, .top_p = 0.75}), all_are(1, 3, 3));
  EXPECT_THAT(choices_in_row(tenths, {0, 0.999}, {.top_p = 0}), all_are(1, 1));
  EXPECT_THAT(choices_in_row(tenths, {0, 0.999}, {.top_k = 1000}), all_are(1, 0));
}

TEST(TokenChoice, RanksEqualLogitsByTheirPlace) {
  const std::vector<double> level{-1e9, -0.0, 0, -0.0, 0};
  EXPECT_THAT(choices_in_row(level, {0, 0.9}, {.temperature = 0}), all_are(1, 1));
  EXPECT_THAT(choices_in_row(level, {0, 0.25, 0.5, 0.75}), all_are(1, 2, 3, 4));
  EXPECT_THAT(choices_in_row(level, {0.3, 0.999}, {.top_k = 3}), all_are(1, 3));
  EXPECT_THAT(choices_in_row(level, {0.49, 0.999}, {.top_p = 0.5}), all_are(1, 2));
  EXPECT_THAT(choices_in_row(std::vector(4096, 2.5), {0, 0.5, 0.99999}, {.top_k = 3000}),
              all_are(0, 1500, 2999));
}

TEST(TokenChoice, GivesNoTokenOfMinusInfinityAndNoneBesideNan) {
  const host_tensor rows =
      of(f32, {5, 3}, {-inf, 1, -inf, -inf, -inf, -inf, 5, -nan, 1, 9, inf, inf, -3e38, 3e38, 0});
  for (const choice_rule rule : {choice_rule{0}, {1}, {1e30, 2}, {1e-40, 0, 0.9}})
    EXPECT_THAT(choices_of(rows, std::vector(5, 0.999), rule), all_are(1, -1, -1, 1, 1));
  EXPECT_THAT(choices_in_row({0, -inf, 50}, {-1, nan, 0.6, 1, 7}, {.temperature = inf}),
              all_are(2, 2, 0, 0, 0));
}

TEST(TokenChoice, GivesEachTokenItsShareOfEvenlySpreadNumbers) {
  constexpr int count = 1000;
  std::vector<double> row(70);
  for (std::size_t token = 0; token < row.size(); ++token)
    row[token] = 3 * std::sin(1.7 * static_cast<double>(token));
  std::vector<double> draws;
  while (draws.size() < count) draws.push_back((static_cast<double>(draws.size()) + 0.5) / count);
  double total = 0;
  for (const double logit : row) total += std::exp(logit / 2);
  for (const std::vector<std::int64_t>& tokens : choices_in_row(row, draws, {.temperature = 2})) {
    for (std::size_t token = 0; token < row.size(); ++token)
      EXPECT_NEAR(static_cast<double>(std::ranges::count(tokens, token)),
                  count * std::exp(row[token] / 2) / total, 1);
  }
}

TEST(TokenChoice, AgreesWithTheHostOverLargeVocabularies) {
  test_case dice;
  for (const auto& [vocabulary, spread] : {std::pair{50257, 1.0}, {262144, 300.0}}) {
    // Rounded to f16, many logits are equal.
    const host_tensor logits = dice.random(f16, {2, vocabulary}, -spread, spread).converted(f32);
    for (const choice_rule rule : {choice_rule{0},
                                   {0.8},
                                   {0.8, 50},
                                   {0.8, 1},
                                   {3, 128, 0.7},
                                   {1, 129},
                                   {1, 700, 0.99},
                                   {1, 0, 0.9},
                                   {2, 20000, 0.5}}) {
      const auto found = choices_of(logits, {0.123, 0.876}, rule);
      EXPECT_THAT(found, testing::Each(found.front()))
          << vocabulary << ' ' << rule.top_k << ' ' << rule.top_p;
    }
  }
}

TEST(TokenChoice, OfHalvesInSeveralAxes) {
  test_case dice;
  check(choice_case(dice.random(f16, {2, 3, 1001}, -4, 4), dice.random(f32, {2, 3}, 0, 1), {0.7, 40, 0.9}),
        once);
}

TEST(TokenChoice, RefusesInputsThatDoNotFit) {
  const auto refusal = [](std::size_t place, const host_tensor& given) {
    std::vector<host_tensor> inputs = choice_inputs(host_tensor(f32, {2, 3}), host_tensor(f32, {2}), {});
    inputs[place] = given;
    return [=] { ops::evaluate(token_choice{}, inputs); };
  };
  const auto says = [](const char* text) {
    return testing::ThrowsMessage<invalid_input>(testing::HasSubstr(text));
  };
  EXPECT_THAT(refusal(0, host_tensor(f32, {2, 0})), says("no vocabulary"));
  EXPECT_THAT(refusal(0, host_tensor(i32, {2, 3})), says("takes floats"));
  EXPECT_THAT(refusal(1, host_tensor(f32, {3})), says("random numbers"));
  EXPECT_THAT(refusal(2, host_tensor(f32, {2})), says("one value each"));
  EXPECT_THAT(refusal(3, host_tensor(f32, {1})), says("top_k"));
}

}  // namespace
}  // namespace clinfer::test

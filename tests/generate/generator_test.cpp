#include "clinfer/generate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "generate/tiny_decoder.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using enum decoder_spelling;
using testing::HasSubstr;

struct greedy_rule {
  token_list text{};
  token_list suppressed{};
  token_list suppressed_first{};
};

token_list greedy_answer(token_list tokens, std::size_t count, const greedy_rule& rule = {}) {
  token_list answer;
  while (answer.size() < count) {
    std::vector<double> logits = tiny_logits(tokens, rule.text);
    for (const std::int64_t token : rule.suppressed) logits[static_cast<std::size_t>(token)] = -inf;
    for (const std::int64_t token : answer.empty() ? rule.suppressed_first : token_list())
      logits[static_cast<std::size_t>(token)] = -inf;
    answer.push_back(std::ranges::max_element(logits) - logits.begin());
    tokens.push_back(answer.back());
  }
  return answer;
}

template <class Error = invalid_input>
auto is_refused(const char* words) {
  return testing::ThrowsMessage<Error>(HasSubstr(words));
}

const std::vector<token_list> three_prompts{{3, 1, 4, 1, 5, 9, 2}, {7}, {20, 8, 11}};

// Its kernels serve many tests.
generator& shared_generator() {
  static generator model(engines().front(), tiny_decoder(optimum), {.context_length = tiny_context});
  return model;
}

TEST(Generator, AnswersABatchAsItDoesEachPromptInEverySpelling) {
  std::vector<token_list> expected;
  expected.reserve(three_prompts.size());
  for (const token_list& prompt : three_prompts) expected.push_back(greedy_answer(prompt, 9));
  ASSERT_GT(std::set(expected[0].begin(), expected[0].end()).size(), 3);
  for (const engine& device : engines()) {
    for (const decoder_spelling spelling : {optimum, genai, stateful}) {
      SCOPED_TRACE(static_cast<int>(spelling));
      generator model(device, tiny_decoder(spelling), {.piece_length = 12});
      EXPECT_EQ(model.generate(three_prompts, {.max_tokens = 9}), expected);
      EXPECT_EQ(model.generate(three_prompts[0], {.max_tokens = 9}), expected[0]);
    }
  }
}

TEST(Generator, AttendsToWhatWasEncodedAndSuppressesTokens) {
  const std::vector<token_list> texts{{5, 6}, {1, 2, 3, 4}, {22, 0, 13}};
  greedy_rule rule{.text = texts[0]};
  rule.suppressed = {greedy_answer(three_prompts[0], 3, rule).back()};
  for (std::size_t row = 0; row < texts.size(); ++row)
    rule.suppressed_first.push_back(
        greedy_answer(three_prompts[row], 1, {texts[row], rule.suppressed}).front());
  generator model(engines().front(), tiny_encoder(), tiny_decoder(merged),
                  {.suppressed_tokens = rule.suppressed, .suppressed_first_tokens = rule.suppressed_first});
  EXPECT_THAT([&] { model.generate(three_prompts); }, is_refused("nothing has been encoded"));
  for (const std::vector<token_list>& heard : {texts, {texts[2], texts[0], texts[2]}}) {
    model.encode(heard);
    const std::vector<token_list> answers = model.generate(three_prompts, {.max_tokens = 8});
    for (std::size_t row = 0; row < heard.size(); ++row) {
      rule.text = heard[row];
      EXPECT_EQ(answers[row], greedy_answer(three_prompts[row], 8, rule));
    }
    EXPECT_EQ(model.generate(three_prompts, {.max_tokens = 8}), answers);
  }
  EXPECT_THAT([&] { model.generate(three_prompts[0]); }, is_refused("1 prompts for 3 encoded items"));
  EXPECT_THAT([&] { model.encode(memory::allocate({f32, {1, 2}})); }, is_refused("takes lists of token ids"));
}

TEST(Generator, EndsEachAnswerByItself) {
  generator& model = shared_generator();
  const token_list whole = greedy_answer(three_prompts[0], 6);
  const token_list stopped(whole.begin(), std::ranges::find(whole, whole[3]) + 1);
  EXPECT_EQ(model.generate(three_prompts[0], {.stop_tokens = {-7, whole[3]}}), stopped);
  EXPECT_THAT(model.generate(three_prompts[0], {.max_tokens = 0}), testing::IsEmpty());

  std::vector<token_list> heard(3);
  const auto listen = [&](std::size_t row, std::int64_t token) {
    heard[row].push_back(token);
    return heard[row].size() <= 2 * row;
  };
  const std::vector<token_list> answers = model.generate(three_prompts, {.on_token = listen});
  EXPECT_EQ(answers, heard);
  for (std::size_t row = 0; row < 3; ++row)
    EXPECT_EQ(answers[row], greedy_answer(three_prompts[row], 2 * row + 1));

  const auto give_up = [](std::size_t, std::int64_t) -> bool { throw f16_overflow("of another network"); };
  EXPECT_THROW(model.generate(three_prompts[0], {.on_token = give_up}), f16_overflow);
  EXPECT_EQ(model.generate(three_prompts[0], {.max_tokens = 6}), whole);
}

TEST(Generator, FillsTheContextAndRefusesMore) {
  generator& model = shared_generator();
  token_list prompt(tiny_context - 2, 4);
  EXPECT_EQ(model.generate(prompt, {.max_tokens = INT64_MAX}), greedy_answer(prompt, 3));
  EXPECT_THAT(model.get_notes(), testing::IsEmpty());
  prompt.resize(tiny_context + 1, 4);
  EXPECT_THAT([&] { model.generate(prompt); }, is_refused("has 25 tokens, but the model's context holds 24"));
}

TEST(Generator, RepeatsItsDrawsForASeed) {
  generator& model = shared_generator();
  generate_options options{.max_tokens = 10, .temperature = 1.5F, .top_k = 12, .top_p = 0.95F, .seed = 41};
  const std::vector<token_list> answers = model.generate(three_prompts, options);
  EXPECT_NE(answers[0], greedy_answer(three_prompts[0], 10));
  for (std::size_t row = 0; row < answers.size(); ++row, ++options.seed)
    EXPECT_EQ(model.generate(three_prompts[row], options), answers[row]);
  EXPECT_NE(model.generate(three_prompts[0], options), answers[0]);
}

TEST(Generator, DrawsFromTheModelsDistribution) {
  constexpr std::size_t draws = 2000;
  std::vector<double> counts(tiny_vocabulary);
  for (const token_list& answer :
       shared_generator().generate(std::vector(draws, token_list{7}), {.max_tokens = 1, .temperature = 2}))
    ++counts[static_cast<std::size_t>(answer.front())];
  std::vector<double> weights = tiny_logits({7});
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight / 2);
  double chi_square = 0;
  for (std::size_t token = 0; token < counts.size(); ++token) {
    const double expected = draws * weights[token] / total;
    chi_square += std::pow(counts[token] - expected, 2) / expected;
  }
  // With 22 degrees of freedom, one fair sample in a thousand exceeds this.
  EXPECT_LT(chi_square, 48.27);
}

TEST(Generator, GoesOnFromItsTokensAfterAnOverflow) {
  const token_list expected = greedy_answer(three_prompts[0], 8);
  generator model(engines().front(), tiny_decoder(optimum, expected[3]), {.build = {.precision = f16}});
  token_list heard;
  const auto listen = [&](std::size_t /*row*/, std::int64_t token) {
    heard.push_back(token);
    return true;
  };
  EXPECT_EQ(model.generate(three_prompts[0], {.max_tokens = 8, .on_token = listen}), expected);
  EXPECT_EQ(heard, expected);
  EXPECT_THAT(model.get_notes(), testing::Contains(HasSubstr("f32")));
}

TEST(Generator, TakesNoMemoryAndBuildsNothingWhileItAnswers) {
  const engine& device = engines().front();
  std::set<std::pair<std::uint64_t, std::size_t>> seen;
  const auto look = [&](std::size_t /*row*/, std::int64_t /*token*/) {
    seen.emplace(device.get_statistics().device_bytes, device.get_statistics().kernels_built);
    return true;
  };
  shared_generator().generate(three_prompts[2], {.max_tokens = 20});
  shared_generator().generate(three_prompts[2], {.max_tokens = 20, .on_token = look});
  EXPECT_EQ(seen.size(), 1);
}

TEST(Generator, RefusesBadPromptsAndOptions) {
  generator& model = shared_generator();
  const auto calling = [&](const token_list& prompt, const generate_options& options = {}) {
    return [=, &model] { model.generate(prompt, options); };
  };
  EXPECT_THAT(calling({}), is_refused("a prompt is empty"));
  EXPECT_THAT(calling({1, 23, 2}), is_refused("id 23 is outside the vocabulary of 23 tokens"));
  EXPECT_THAT(calling({1, -1, 2}), is_refused("id -1 is outside"));
  EXPECT_THAT(calling({1}, {.max_tokens = -1}), is_refused("max_tokens is -1"));
  EXPECT_THAT(calling({1}, {.temperature = NAN}), is_refused("temperature is nan"));
  EXPECT_THAT(calling({1}, {.top_k = -1}), is_refused("top_k is -1"));
  EXPECT_THAT(calling({1}, {.top_p = 2}), is_refused("top_p is 2"));
  EXPECT_THAT([&] { model.encode(three_prompts); }, is_refused("has no encoder"));
  EXPECT_EQ(model.generate(three_prompts[2], {.max_tokens = 4}), greedy_answer(three_prompts[2], 4));
}

TEST(Generator, RefusesModelsThatItCannotDrive) {
  const engine& device = engines().front();
  EXPECT_THAT([&] { generator(device, tiny_encoder()); }, is_refused("the output \"logits\""));
  EXPECT_THAT([&] { generator(device, tiny_decoder(merged)); }, is_refused("has no encoder"));
  EXPECT_THAT([&] { generator(device, tiny_encoder(), tiny_decoder(optimum)); },
              is_refused("encoder_hidden_states"));
  topology forgetful = tiny_encoder();
  forgetful.output(forgetful.add("logits", reorder{}, {"last_hidden_state"}));
  EXPECT_THAT([&] { generator(device, forgetful); }, is_refused("keeps no past"));
  topology seeing = tiny_decoder(optimum);
  seeing.input("pixel_values", {f32, {1}});
  EXPECT_THAT([&] { generator(device, seeing); }, is_refused<unsupported>("\"pixel_values\""));
}

}  // namespace
}  // namespace clinfer::test

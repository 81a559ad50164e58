#include <algorithm>
#include <functional>

#include "c_api/calls.hpp"
#include "generate/tiny_decoder.hpp"

namespace clinfer::test::c {
namespace {

token_list likeliest_tokens(token_list tokens, std::size_t count, const token_list& text = {}) {
  token_list answer;
  while (answer.size() < count) {
    const std::vector<double> logits = tiny_logits(tokens, text);
    answer.push_back(std::ranges::max_element(logits) - logits.begin());
    tokens.push_back(answer.back());
  }
  return answer;
}

struct listener {
  static std::int32_t hear(void* context, std::int64_t prompt, std::int64_t token) {
    auto& self = *static_cast<listener*>(context);
    self.answers.at(static_cast<std::size_t>(prompt)).push_back(token);
    return self.goes_on() ? 1 : 0;
  }

  std::vector<token_list> answers;
  std::function<bool()> goes_on;
};

std::vector<token_list> answers_to(
    clinfer_generator* source, const token_list& tokens, const sizes& lengths, const clinfer_options* options,
    const std::function<bool()>& goes_on = [] { return true; }) {
  listener heard{std::vector<token_list>(lengths.size()), goes_on};
  call(clinfer_generator_generate, source, tokens.data(), lengths.data(), std::ssize(lengths), options,
       &listener::hear, &heard);
  return heard.answers;
}

TEST(CGenerator, CallsBackWithEachToken) {
  const auto source =
      make(clinfer_generator_create, open_engine(), nullptr,
           model_of({tiny_decoder(decoder_spelling::optimum)}), options_of({{"context_length", "24"}}));
  const auto four = options_of({{"max_tokens", "4"}});
  const token_list tokens{3, 1, 4, 15, 9};
  const token_list first = likeliest_tokens({3, 1, 4}, 4);
  EXPECT_THAT(answers_to(source, tokens, {3, 2}, four), ElementsAre(first, likeliest_tokens({15, 9}, 4)));

  const auto only_one = ElementsAre(ElementsAre(first[0]), testing::_);
  EXPECT_THAT(answers_to(source, tokens, {3, 2},
                         options_of({{"max_tokens", "4"}, {"stop_token", std::to_string(first[0])}})),
              only_one);
  EXPECT_THAT(answers_to(source, tokens, {3, 2}, four,
                         [&] {
                           EXPECT_THAT(attempt(clinfer_generator_encode_tokens, source, nullptr, nullptr, 0),
                                       fails("the generator is in use"));
                           return false;
                         }),
              only_one);

  const std::int64_t one = 1;
  const std::int64_t negative = -1;
  const auto refusal = [&](const std::int64_t* ids, const std::int64_t* length) {
    return attempt(clinfer_generator_generate, source, ids, length, 1, four, &listener::hear, nullptr);
  };
  EXPECT_THAT(refusal(&tiny_vocabulary, &one), fails("23"));
  EXPECT_THAT(refusal(&one, &negative), fails("length -1"));
  EXPECT_THAT(refusal(nullptr, &one), fails("\"tokens\" is null"));
}

TEST(CGenerator, AttendsToAnEncoder) {
  const auto source = make(clinfer_generator_create, open_engine(), model_of({tiny_encoder()}),
                           model_of({tiny_decoder(decoder_spelling::merged)}), nullptr);
  const token_list text{7, 2, 11};
  const std::int64_t length = 3;
  call(clinfer_generator_encode_tokens, source, text.data(), &length, 1);
  EXPECT_THAT(answers_to(source, {5}, {1}, options_of({{"max_tokens", "3"}})),
              ElementsAre(likeliest_tokens({5}, 3, text)));
  EXPECT_THAT(attempt(clinfer_generator_encode, source, floats_on(nullptr, {1, 1}, {1})), fails("encoder"));
}

}  // namespace
}  // namespace clinfer::test::c

// Usage: embed_sentences MODEL VOCABULARY SENTENCE...
//
// Says how near in meaning each sentence is to the first, by a BERT such as all-MiniLM-L6-v2 and its
// vocab.txt. The tokeniser here knows only ASCII; an application would bring the model's own.
#include <cctype>
#include <clinfer/clinfer.hpp>
#include <iostream>
#include <map>
#include <numeric>
#include <regex>

#include "lines.hpp"

using namespace clinfer;

namespace {

using vocabulary = std::map<std::string, std::int64_t>;

// WordPiece: each word is cut into the longest pieces that are known.
std::vector<std::int64_t> tokens_of(std::string sentence, const vocabulary& known) {
  for (char& letter : sentence) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::vector<std::int64_t> tokens{known.at("[CLS]")};
  const std::regex pattern("[a-z0-9]+|\\S");
  for (std::sregex_iterator next(sentence.begin(), sentence.end(), pattern), end; next != end; ++next) {
    std::string prefix;
    for (std::string rest = next->str(); !rest.empty(); prefix = "##") {
      std::size_t size = rest.size();
      while (size > 0 && !known.contains(prefix + rest.substr(0, size))) --size;
      tokens.push_back(known.at(size > 0 ? prefix + rest.substr(0, size) : "[UNK]"));
      rest.erase(0, size > 0 ? size : rest.size());
    }
  }
  tokens.push_back(known.at("[SEP]"));
  return tokens;
}

// A loaded model is a topology like any other, so the pooling can join it.
topology with_pooling(topology model) {
  const auto mean = model.add("mean", reduce{reduce_mode::mean, {1}}, {model.get_output_ids().front()});
  model.output(model.add("embedding", normalize{}, {mean}));
  return model;
}

// Each length gets a plan, mostly of the same kernels.
std::vector<float> embed(network& run, const std::vector<std::int64_t>& tokens) {
  const layout row(data_types::i64, {1, std::ssize(tokens)});
  const program compiled = run.get_program();
  for (const primitive_id& id : compiled.get_input_ids()) {
    const auto values =
        id == "input_ids" ? tokens : std::vector<std::int64_t>(tokens.size(), id == "attention_mask" ? 1 : 0);
    run.set_input_data(id, memory::attach(row, values.data(), values.size()));
  }
  const memory result = run.execute().at("embedding").get_memory();
  const pointer<const float> embedding = result.pointer<const float>();
  return {embedding.begin(), embedding.end()};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 5) throw std::runtime_error("usage: embed_sentences MODEL VOCABULARY SENTENCE SENTENCE...");
  vocabulary known;
  std::int64_t number = 0;
  for (const std::string& piece : read_lines(arguments[2])) known[piece] = number++;

  network run(engine(), with_pooling(load(arguments[1])), {.outputs = {"embedding"}});
  const std::vector<float> first = embed(run, tokens_of(arguments[3], known));
  for (int index = 4; index < count; ++index) {
    const std::vector<float> other = embed(run, tokens_of(arguments[index], known));
    std::cout << std::inner_product(first.begin(), first.end(), other.begin(), 0.0) << ' ' << arguments[index]
              << '\n';
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

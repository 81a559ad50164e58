#include "generate/encoder.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "generate/tensors.hpp"

namespace clinfer::generating {
namespace {

build_options for_first_output(const topology& model, build_options options) {
  options.outputs = model.get_output_ids();
  options.outputs.resize(std::min<std::size_t>(options.outputs.size(), 1));
  return options;
}

}  // namespace

encoder::encoder(const engine& device, const topology& model, build_options options)
    : network_(device, model, for_first_output(model, std::move(options))) {}

encoding encoder::encode(const memory& features) {
  const std::vector<primitive_id> inputs = network_.get_program().get_input_ids();
  require(!has_input("input_ids"), "the encoder takes lists of token ids, and no tensor");
  require<unsupported>(inputs.size() == 1, "the encoder has {} inputs, and a generator gives it one",
                       inputs.size());
  network_.set_input_data(inputs.front(), features);
  // Where only the batch varies, the same shapes come again.
  const input_layout declared = network_.get_program().get_input_layout(inputs.front());
  if (std::ranges::count_if(declared.shape, &dimension::is_symbolic) <= 1) network_.prepare();
  const memory states = run();
  network_.reset_input_data(inputs.front());
  const tensor& shape = states.get_layout().size;
  return {states, std::vector<std::int64_t>(static_cast<std::size_t>(shape[0] * shape[1]), 1)};
}

encoding encoder::encode(std::span<const token_list> texts) {
  require(has_input("input_ids"), "the encoder takes a tensor, and no token ids");
  require(!texts.empty() && std::ranges::none_of(texts, &token_list::empty), "a text to encode is empty");
  const std::size_t longest = std::ranges::max(texts, {}, &token_list::size).size();
  token_list ids;
  std::vector<std::int64_t> mask;
  for (const token_list& text : texts) {
    for (const std::int64_t id : text)
      require(id >= 0 && id <= std::numeric_limits<std::int32_t>::max(),
              "the token id {} is outside the vocabulary", id);
    require<unsupported>(text.size() == longest || has_input("attention_mask"),
                         "the encoder has no attention mask, so its texts must have one length");
    ids.insert(ids.end(), text.begin(), text.end());
    mask.resize(ids.size(), 1);
    ids.resize(ids.size() + longest - text.size(), 0);
    mask.resize(ids.size(), 0);
  }
  const auto send = [&](const primitive_id& id, const std::vector<std::int64_t>& values) {
    const data_types type = network_.get_program().get_input_layout(id).data_type;
    network_.set_input_data(
        id, integers_of(type, {std::ssize(texts), static_cast<std::int64_t>(longest)}, values));
  };
  send("input_ids", ids);
  if (has_input("attention_mask")) send("attention_mask", mask);
  return {run(), std::move(mask)};
}

bool encoder::has_input(const primitive_id& id) const {
  const program compiled = network_.get_program();
  return std::ranges::count(compiled.get_input_ids(), id) != 0;
}

memory encoder::run() {
  for (;;) {
    try {
      memory states = network_.execute().begin()->second.get_memory();
      require(states.get_layout().size.rank() == 3,
              "the encoder gives {}; expected (batch, positions, width)", states.get_layout().size);
      return states;
    } catch (const f16_overflow&) {
      continue;  // More nodes are in f32 each time.
    }
  }
}

}  // namespace clinfer::generating

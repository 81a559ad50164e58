#include <algorithm>
#include <utility>

#include "clinfer/generate.hpp"
#include "core/errors.hpp"
#include "generate/encoder.hpp"
#include "generate/session.hpp"
#include "generate/tensors.hpp"

namespace clinfer {

struct detail::generator_state {
  generating::decoder decoder;
  std::optional<generating::encoder> encoder{};
  std::optional<std::int64_t> encoded_items{};
};

namespace {

using detail::generator_state;

bool has_node(const topology& model, const std::string& name) {
  return std::ranges::any_of(
      model.get_nodes(), [&](const topology::node& each) { return each.id == name || each.label == name; });
}

// Without the names that only the other model has.
generator_options for_one_of_two(generator_options options, const topology& model, const topology& other) {
  std::erase_if(options.build.keep_in_f32,
                [&](const std::string& name) { return !has_node(model, name) && has_node(other, name); });
  return options;
}

generating::decoder compile_decoder(const engine& device, const topology& model,
                                    const generator_options& options, bool has_encoder) {
  require(options.build.outputs.empty(), "a generator chooses its outputs itself");
  require(options.context_length.value_or(1) > 0, "the context length must be positive");
  require(options.piece_length.value_or(1) > 0, "the length of a piece must be positive");
  const generating::token_graph graph = generating::extend_decoder(model, options);
  require(has_encoder || !graph.traits.reads_encoder,
          "the decoder reads an encoder's result, but has no encoder");
  require(!has_encoder || graph.traits.reads_encoder,
          "the decoder has no input \"{}\" for the encoder's result", generating::port::encoded);
  const bool is_cpu = device.get_info().type == device_type::cpu;
  return {network(program(device, graph.description, options.build), {.profiling = options.profiling}),
          graph.traits, options.context_length, options.piece_length.value_or(is_cpu ? 512 : 2048)};
}

template <class Input>
void encode_for_decoder(generator_state& state, const Input& input) {
  namespace port = generating::port;
  require(state.encoder.has_value(), "the generator has no encoder");
  network& runner = state.decoder.runner;
  state.encoded_items.reset();
  state.decoder.last_run.reset();
  runner.reset_input_data(port::encoded);  // The encoder can then use that memory again.
  const auto [states, mask] = state.encoder->encode(input);
  const tensor& shape = states.get_layout().size;
  runner.set_input_data(port::encoded, states);
  if (state.decoder.traits.reads_encoder_mask) {
    const data_types type = runner.get_program().get_input_layout(port::encoder_mask).data_type;
    require(std::ssize(mask) == shape[0] * shape[1], "the encoder gives {} for {} tokens", shape,
            mask.size());
    runner.set_input_data(port::encoder_mask, generating::integers_of(type, {shape[0], shape[1]}, mask));
  } else {
    require<unsupported>(std::ranges::count(mask, 0) == 0,
                         "the decoder has no mask for the encoder, so the texts must have one length");
  }
  state.encoded_items = shape[0];
}

const generating::decoder::started_run& last_run_of(const generator_state& state) {
  require(state.decoder.last_run.has_value(), "the generator has not run");
  return *state.decoder.last_run;
}

// Its inputs are still those of the last run.
network& before_last_run(generator_state& state) {
  state.decoder.runner.trim_state(last_run_of(state).past_length);
  return state.decoder.runner;
}

}  // namespace

generator::generator(const engine& device, const topology& decoder, const generator_options& options)
    : state_(std::make_unique<generator_state>(
          generator_state{compile_decoder(device, decoder, options, false)})) {}

generator::generator(const engine& device, const topology& encoder, const topology& decoder,
                     const generator_options& options)
    : state_(std::make_unique<generator_state>(generator_state{
          compile_decoder(device, decoder, for_one_of_two(options, decoder, encoder), true),
          generating::encoder(device, encoder, for_one_of_two(options, encoder, decoder).build)})) {}

generator::generator(generator&& other) noexcept = default;
generator& generator::operator=(generator&& other) noexcept = default;
generator::~generator() = default;

void generator::encode(const memory& features) {
  encode_for_decoder(*state_, features);
}

void generator::encode(std::span<const token_list> texts) {
  encode_for_decoder(*state_, texts);
}

token_list generator::generate(const token_list& prompt, const generate_options& options) {
  return std::move(generate(std::span(&prompt, 1), options).front());
}

std::vector<token_list> generator::generate(std::span<const token_list> prompts,
                                            const generate_options& options) {
  if (state_->encoder) {
    require(state_->encoded_items.has_value(), "nothing has been encoded for the decoder to attend to");
    require(std::ssize(prompts) == state_->encoded_items, "there are {} prompts for {} encoded items",
            prompts.size(), *state_->encoded_items);
  }
  return generating::answer(state_->decoder, prompts, options);
}

std::vector<std::string> generator::get_notes() {
  return state_->decoder.last_run ? before_last_run(*state_).get_notes() : std::vector<std::string>();
}

std::vector<profiling_interval> generator::get_profiling_info() const {
  return last_run_of(*state_).done.get_profiling_info();
}

}  // namespace clinfer

#include "c_api/handles.hpp"

using namespace clinfer::c_api;

struct clinfer_generator : handle<handle_kind::generator> {
  clinfer::generator value;
  std::atomic_flag is_busy{};
};

namespace clinfer::c_api {
namespace {

std::vector<token_list> token_lists(const std::int64_t* tokens, const std::int64_t* lengths,
                                    std::int64_t count) {
  std::vector<token_list> lists;
  for (const std::int64_t length : array_of(lengths, count, "lengths")) {
    const std::span<const std::int64_t> list = array_of(tokens, length, "tokens");
    lists.emplace_back(list.begin(), list.end());
    tokens += length;
  }
  return lists;
}

}  // namespace
}  // namespace clinfer::c_api

clinfer_status clinfer_generator_create(const clinfer_engine* engine, const clinfer_model* encoder,
                                        const clinfer_model* decoder, const clinfer_options* options,
                                        clinfer_generator** generator, clinfer_error** error) {
  return guarded(generator, error, [&] {
    const clinfer::engine& device = checked(engine, "engine").value;
    const clinfer::model_package& source = checked(decoder, "decoder").value;
    clinfer::generator_options chosen = settings_of(options).generator;
    chosen.build = build_options_for(source, settings_of(options));
    if (encoder == nullptr) return new clinfer_generator{{}, {device, source.description, chosen}};
    return new clinfer_generator{
        {}, {device, checked(encoder, "encoder").value.description, source.description, chosen}};
  });
}

clinfer_status clinfer_generator_encode(clinfer_generator* generator, const clinfer_memory* features,
                                        clinfer_error** error) {
  return guarded(
      error, [&] { exclusive(generator, "generator")->value.encode(checked(features, "features").value); });
}

clinfer_status clinfer_generator_encode_tokens(clinfer_generator* generator, const int64_t* tokens,
                                               const int64_t* lengths, int64_t count, clinfer_error** error) {
  return guarded(
      error, [&] { exclusive(generator, "generator")->value.encode(token_lists(tokens, lengths, count)); });
}

clinfer_status clinfer_generator_generate(clinfer_generator* generator, const int64_t* tokens,
                                          const int64_t* lengths, int64_t count,
                                          const clinfer_options* options, clinfer_token_callback on_token,
                                          void* context, clinfer_error** error) {
  return guarded(error, [&] {
    clinfer::generate_options chosen = settings_of(options).generate;
    chosen.on_token = [hear = not_null(on_token, "on_token"), context](std::size_t prompt,
                                                                       std::int64_t token) {
      return hear(context, static_cast<std::int64_t>(prompt), token) != 0;
    };
    exclusive(generator, "generator")->value.generate(token_lists(tokens, lengths, count), chosen);
  });
}

void clinfer_generator_release(clinfer_generator* generator) {
  release(generator);
}

// The generator.
#include "bindings.hpp"

namespace clinfer::python {
namespace {

using namespace nb::literals;

void make_generator(generator* self, const engine& device, const std::optional<topology>& encoder,
                    const topology& decoder, const build_options& build,
                    std::optional<std::int64_t> context_length, const token_list& suppressed,
                    const token_list& suppressed_first) {
  const generator_options options{interruptible(build), context_length, suppressed, suppressed_first};
  new (self) generator(encoder ? generator(device, *encoder, decoder, options)
                               : generator(device, decoder, options));
}

// An exception in the listener, or Ctrl-C, stays set and cancels.
bool tell(nb::handle listener, std::size_t prompt, std::int64_t token) {
  const gil_held held;
  try {
    if (PyErr_CheckSignals() == 0) return take_gil([&] { return nb::cast<bool>(listener(prompt, token)); });
  } catch (nb::python_error& raised) {
    raised.restore();
  }
  throw cancelled("the generator was interrupted");
}

std::vector<token_list> generate_tokens(generator& model, const std::vector<token_list>& prompts,
                                        std::int64_t max_tokens, float temperature, std::int64_t top_k,
                                        float top_p, std::uint64_t seed, const token_list& stop_tokens,
                                        nb::handle listener) {
  return model.generate(
      prompts, {max_tokens, temperature, top_k, top_p, seed, stop_tokens,
                [&](std::size_t prompt, std::int64_t token) { return tell(listener, prompt, token); }});
}

}  // namespace

void bind_generating(nb::module_& module) {
  nb::class_<generator>(module, "Generator")
      .def("__init__", make_generator, "device"_a, "encoder"_a.none(), "decoder"_a, "options"_a,
           "context_length"_a.none(), "suppressed"_a, "suppressed_first"_a, without_gil())
      .def("encode_features", nb::overload_cast<const memory&>(&generator::encode), "features"_a,
           without_gil())
      .def(
          "encode_texts", [](generator& model, const std::vector<token_list>& texts) { model.encode(texts); },
          "texts"_a, without_gil())
      .def("generate", generate_tokens, "prompts"_a, "max_tokens"_a, "temperature"_a, "top_k"_a, "top_p"_a,
           "seed"_a, "stop_tokens"_a, "listener"_a, without_gil())
      .def("notes", &generator::get_notes, without_gil());
}

}  // namespace clinfer::python

#include "fuzz/targets.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <new>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "clinfer/saved_model.hpp"
#include "core/memory_state.hpp"
#include "fuzz/seeds.hpp"
#include "import/darknet_writer.hpp"
#include "import/files.hpp"
#include "import/memory_meter.hpp"
#include "import/native/container.hpp"
#include "import/npy.hpp"
#include "import/onnx/tensors.hpp"
#include "passes/pipeline.hpp"

namespace clinfer::test::fuzz {
namespace {

// In a block of their own, so that ASan sees a read past either end.
std::vector<std::byte> bytes_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

// Symbols are 2, and an input that decides a shape is all 1.
passes::plan_input example_of(const input_layout& declared, bool is_bound) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(declared.shape.size());
  for (const dimension& axis : declared.shape) sizes.push_back(axis.is_symbolic ? 2 : axis.size);
  passes::plan_input input{layout(declared.data_type, declared.format, tensor(sizes), declared.data_padding)};
  if (is_bound) {
    host_tensor& values = input.values.emplace(declared.data_type, tensor(sizes));
    for (std::int64_t index = 0; index < values.count(); ++index) values.set_integer(index, 1);
  }
  return input;
}

// A few bytes can ask for gigabytes of constants and be within the limits. Bounding the memory bounds the
// time as well. `variant` picks the kind of device and the precision.
outcome compile(const topology& model, std::size_t variant) try {
  const memory_meter bounds(std::size_t{16} << 20U, std::size_t{64} << 10U);
  const passes::target device{.is_cpu = variant % 2 == 0,
                              .vector_width = 8,
                              .precision = variant % 4 < 2 ? data_types::f32 : data_types::f16};
  std::size_t packed = 0;
  const graph program = passes::compile_program(from_topology(model, model.get_output_ids()), device,
                                                [&](const auto&...) { return packed++; });
  const std::vector<bool> is_bound = passes::find_bound_inputs(program, model.get_input_ids().size());
  std::vector<passes::plan_input> inputs;
  for (const topology::node& each : model.get_nodes()) {
    const auto* declared = std::get_if<input_layout>(&each.definition);
    if (declared != nullptr) inputs.push_back(example_of(*declared, is_bound[inputs.size()]));
  }
  passes::check_shapes(program, inputs);
  return outcome::accepted;
} catch (const std::bad_alloc&) {
  return outcome::too_costly;
} catch (const out_of_memory&) {
  return outcome::too_costly;
}

outcome read_onnx(std::string_view input) {
  return compile(load_onnx(bytes_of(input)), input.size());
}

outcome read_openvino(std::string_view input) {
  const std::string_view xml = input.substr(0, input.find('\0'));
  const std::string_view weights = input.substr(std::min(xml.size() + 1, input.size()));
  return compile(load_openvino(bytes_of(xml), bytes_of(weights)), input.size());
}

// The weights must have exactly the right size, which the refusal of a header alone names.
std::string weights_for(std::string_view cfg) {
  std::string header = darknet::weights_file({});
  try {
    load_darknet(bytes_of(cfg), bytes_of(header));
    return header;
  } catch (const invalid_input& refusal) {
    constexpr std::string_view lead = "the weights: the file has 20 bytes, but the layers need ";
    const std::string message = refusal.what();
    if (!message.starts_with(lead)) throw;
    const std::size_t size = std::stoull(message.substr(lead.size()));
    if (size > std::size_t{1} << 20U) throw;
    return header.append(size - header.size(), '\x3f');  // Each float is about 0.75.
  }
}

outcome read_cfg(std::string_view input) {
  return compile(load_darknet(bytes_of(input), bytes_of(weights_for(input))).description, input.size());
}

outcome read_weights(std::string_view input) {
  const std::size_t variant = input.empty() ? 0 : static_cast<unsigned char>(input.back());
  return compile(load_darknet(bytes_of(weighted_cfg()), bytes_of(input)).description, variant);
}

outcome read_tensor(std::string_view input) {
  const bool is_numpy = input.starts_with('\x93');
  to_memory(is_numpy ? npy::read(input) : onnx::tensor_reader(std::nullopt).read(onnx::parse_tensor(input)));
  return outcome::accepted;
}

// No mutation would get past the checksum, so it is made right.
outcome read_saved(std::string_view input) {
  const std::size_t checksum_size = native::checksum_of({}).size();
  std::string file(input);
  if (file.size() >= checksum_size) {
    const std::string_view rest = input.substr(0, input.size() - checksum_size);
    file.replace(rest.size(), checksum_size, native::checksum_of({&rest, 1}));
  }
  return compile(load_clinfer(bytes_of(file), {.trusted = true}).description, input.size());
}

constexpr auto targets = std::to_array<target>({
    {"onnx", syntax::protobuf, read_onnx, onnx_seeds},
    {"openvino", syntax::text, read_openvino, openvino_seeds},
    {"cfg", syntax::text, read_cfg, cfg_seeds},
    {"weights", syntax::bytes, read_weights, weights_seeds},
    {"tensor", syntax::text, read_tensor, tensor_seeds},
    {"saved", syntax::container, read_saved, saved_seeds},
});

}  // namespace

std::span<const target> all_targets() {
  return targets;
}

outcome run(const target& reader, std::string_view input) try {
  return reader.read(input);
} catch (const invalid_input&) {
  return outcome::refused;
} catch (const unsupported&) {
  return outcome::refused;
}

std::map<std::string, std::string> found_inputs(const target& reader) {
  std::map<std::string, std::string> inputs;
  for (const auto& file : std::filesystem::directory_iterator(FOUND_FOLDER)) {
    const std::filesystem::path& path = file.path();
    if (path.extension() == "." + std::string(reader.name)) inputs[path.stem()] = mapped_file(path).bytes();
  }
  return inputs;
}

}  // namespace clinfer::test::fuzz

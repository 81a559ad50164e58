// The inside of a .clinfer file, as docs/model-file.md specifies it.
#include "clinfer/saved_model.hpp"

#include <algorithm>

#include "core/utility.hpp"
#include "device/memory_state.hpp"
#include "import/elements.hpp"
#include "import/files.hpp"
#include "import/native/codecs.hpp"
#include "import/native/container.hpp"
#include "import/native/native.hpp"
#include "import/replace_file.hpp"
#include "import/tally.hpp"

namespace clinfer::native {

// All but the nodes and the kernels.
struct stored_settings {
  std::vector<primitive_id> outputs;
  build_options options;
  std::map<primitive_id, tensor> input_shapes;
  detector_settings detection;
};

// A node has one of `input`, `data` and `primitive`.
struct stored_node {
  primitive_id id;
  std::optional<input_layout> input;
  std::optional<std::string> data;  // The name of an array.
  std::optional<clinfer::primitive> primitive;
  std::vector<primitive_id> inputs;
  std::string label;
};

template <>
struct codec<dimension> {
  static json write(const dimension& axis) {
    return axis.is_symbolic ? encode(axis.symbol) : encode(axis.size);
  }
  static dimension read(const json& axis) {
    return axis.is_string() ? dimension(decode<std::string>(axis)) : dimension(decode<std::int64_t>(axis));
  }
};

template <>
struct codec<input_layout> {
  static json write(const input_layout& input) {
    return {{"data_type", encode(input.data_type)},
            {"shape", encode(input.shape)},
            {"format", encode(input.format)},
            {"padding", encode(input.data_padding)}};
  }
  static input_layout read(const json& object) {
    auto shape = decode<std::vector<dimension>>(object, "shape");
    std::vector<std::int64_t> sizes(shape.size());
    std::ranges::transform(shape, sizes.begin(), &dimension::size);
    stored_shape(sizes);
    input_layout input(decode<data_types>(object, "data_type"), std::move(shape));
    input.format = decode<format>(object, "format");
    input.data_padding = decode<padding>(object, "padding");
    return input;
  }
};

template <>
struct codec<build_options> : record_codec<build_options> {
  static record members(build_options& whole) {
    auto& [precision, optimize, outputs, matrix_core, keep_in_f32, tuning, binaries, on_progress] = whole;
    return record(
        "precision, optimize, outputs, matrix_core, keep_in_f32, tuning, kernels_made_for, checked_cores",
        precision, optimize, outputs, matrix_core, keep_in_f32, tuning, binaries.made_for,
        binaries.checked_cores);
  }
};

CLINFER_RECORD(detector_settings, classes, letterbox, distance_exponent);
CLINFER_RECORD(stored_settings, outputs, options, input_shapes, detection);
CLINFER_RECORD(stored_node, id, input, data, primitive, inputs, label);

namespace {

constexpr std::string_view kernel_prefix = "kernel.";

// Calls `use` with the pieces of the model's file.
void with_pieces(const model_package& model,
                 const std::function<void(std::span<const std::string_view>)>& use) {
  std::vector<std::pair<std::string, array>> arrays;
  std::vector<host_tensor> constants;  // They keep the arrays' bytes alive.
  std::multimap<const std::byte*, std::size_t> by_address;
  // Nodes that share their elements share an array.
  const auto array_for = [&](const memory& values) {
    const host_tensor elements = to_host_tensor(values);
    for (auto [each, end] = by_address.equal_range(elements.bytes().data()); each != end; ++each) {
      if (constants[each->second].description() == elements.description()) return arrays[each->second].first;
    }
    if (elements.count() > 0) by_address.emplace(elements.bytes().data(), constants.size());
    arrays.emplace_back(fmt::format("constant.{}", constants.size()),
                        array{elements.description(), as_text(elements.bytes())});
    constants.push_back(elements);
    return arrays.back().first;
  };
  std::string nodes;
  for (const topology::node& each : model.description.get_nodes()) {
    stored_node stored{each.id, {}, {}, {}, each.inputs, each.label == each.id ? "" : each.label};
    std::visit(overloaded{[&](const input_layout& input) { stored.input = input; },
                          [&](const primitive& operation) { stored.primitive = operation; },
                          [&](const memory& values) { stored.data = array_for(values); }},
               each.definition);
    nodes += print_json(encode(stored)) + '\n';
  }
  const std::string settings = print_json(encode(stored_settings{
      model.description.get_output_ids(), model.options, model.input_shapes, model.detection}));
  arrays.emplace_back("nodes", array_of(nodes));
  arrays.emplace_back("settings", array_of(settings));
  for (const auto& [key, binary] : model.options.binaries.kernels) {
    arrays.emplace_back(std::string(kernel_prefix) + key, array_of(binary));
  }
  use(container(std::move(arrays)).pieces());
}

class model_reader {
 public:
  model_reader(std::string_view file, const mapped_file* mapping)
      : arrays_(open_container(file)), mapping_(mapping) {}

  model_package read() {
    stored_settings settings = read_settings();
    model_package model{read_nodes(), std::move(settings.options), std::move(settings.input_shapes),
                        settings.detection};
    for (const primitive_id& id : settings.outputs) model.description.output(id);
    for (const auto& [name, each] : arrays_) {
      if (name.starts_with(kernel_prefix))
        model.options.binaries.kernels[name.substr(kernel_prefix.size())] = each.bytes;
    }
    return model;
  }

 private:
  const array& array_named(const std::string& name) const {
    require(arrays_.contains(name), "there is no array \"{}\"", name);
    return arrays_.at(name);
  }

  stored_settings read_settings() const try {
    return decode<stored_settings>(parse_json(array_named("settings").bytes));
  } catch (const error&) {
    rethrow_in("the settings");
  }

  topology read_nodes() {
    std::string_view lines = array_named("nodes").bytes;
    tally size;
    size.add_document(lines, json_marks);
    size.add_nodes(static_cast<std::size_t>(std::ranges::count(lines, '\n')));
    topology network;
    while (!lines.empty()) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
      try {
        add(network, decode<stored_node>(parse_json(line)));
      } catch (const error&) {
        rethrow_in(fmt::format("node {}", network.get_nodes().size()));
      }
    }
    return network;
  }

  void add(topology& network, stored_node node) {
    const std::array kinds{node.input.has_value(), node.data.has_value(), node.primitive.has_value()};
    require(std::ranges::count(kinds, true) == 1, R"(it must have one of "input", "data" and "primitive")");
    if (node.input) network.input(node.id, *node.input);
    if (node.data) network.data(node.id, constant(*node.data));
    if (node.primitive) network.add(node.id, *node.primitive, std::move(node.inputs), std::move(node.label));
  }

  // Each array is copied once, however many nodes name it.
  memory constant(const std::string& name) {
    if (constants_.contains(name)) return constants_.at(name);
    const auto& [description, bytes] = array_named(name);
    require(description.type != data_types::boolean ||
                bytes.find_first_not_of({"\0\1", 2}) == std::string_view::npos,
            "the array \"{}\" has booleans other than 0 and 1", name);
    const host_tensor elements(description.type, description.shape);
    std::ranges::copy(bytes, reinterpret_cast<char*>(elements.bytes().data()));
    if (mapping_ != nullptr) mapping_->evict(bytes);
    return constants_.emplace(name, to_memory(elements)).first->second;
  }

  std::map<std::string, array> arrays_;
  const mapped_file* mapping_;
  std::map<std::string, memory> constants_;
};

}  // namespace

model_package read_model(std::string_view file, const mapped_file* mapping) {
  return model_reader(file, mapping).read();
}

}  // namespace clinfer::native

namespace clinfer {

void save(const std::filesystem::path& file, const model_package& model) try {
  const std::string extension = lower_case_extension(file);
  require(extension != ".onnx" && extension != ".xml" && extension != ".cfg",
          "models are saved in clinfer's own format, so the name should end in .clinfer");
  native::with_pieces(model, [&](std::span<const std::string_view> pieces) { replace_file(file, pieces); });
} catch (const error&) {
  rethrow_in(file.string());
}

void save(const std::filesystem::path& file, const topology& network) {
  save(file, model_package{network});
}

std::vector<std::byte> serialize(const model_package& model) {
  std::vector<std::byte> bytes;
  native::with_pieces(model, [&](std::span<const std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      const auto added = std::as_bytes(std::span(piece));
      bytes.insert(bytes.end(), added.begin(), added.end());
    }
  });
  return bytes;
}

void drop_code(model_package& model) {
  model.options.binaries = {};
  for (const topology::node& each : model.description.get_nodes()) {
    require(std::get_if<custom>(std::get_if<primitive>(&each.definition)) == nullptr,
            "the node \"{}\" is a kernel of the file's own, which is not trusted", each.label);
  }
}

model_package load_clinfer(const std::filesystem::path& file) try {
  const mapped_file contents(file);
  return native::read_model(contents.bytes(), &contents);
} catch (const error&) {
  rethrow_in(file.string());
}

model_package load_clinfer(std::span<const std::byte> bytes) {
  return native::read_model(as_text(bytes), nullptr);
}

}  // namespace clinfer

// Translates a graph layer by layer. Something unsupported does not end the walk, so that one error lists it
// all.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/checked.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/openvino.hpp"
#include "import/openvino/operations.hpp"
#include "import/openvino/variables.hpp"
#include "import/range_reader.hpp"
#include "import/refusals.hpp"

namespace clinfer::openvino {
namespace {

bool is_stored(const layer& written) {
  return written.is("Const") || written.is("Constant");
}

bool has_constants(const std::vector<layer>& layers) {
  return std::ranges::any_of(layers, [](const layer& each) {
    return is_stored(each) || std::ranges::any_of(each.bodies, has_constants, &body::layers);
  });
}

// Of the bytes that the constants lie in.
std::int64_t end_of_constants(const std::vector<layer>& layers) {
  std::int64_t end = 0;
  for (const layer& each : layers) {
    std::int64_t own_end = 0;
    for (const auto& [name, text] : each.attributes) {
      if (is_stored(each) && (name == "offset" || name == "size"))
        own_end = checked_sum(own_end, parse_integer(text, name));
    }
    end = std::max(end, own_end);
    for (const body& inner : each.bodies) end = std::max(end, end_of_constants(inner.layers));
  }
  return end;
}

// The constants in a .bin file. Many layers may share one range of it.
class weights_reader {
 public:
  weights_reader(std::string_view bytes, const mapped_file* file) : bytes_(bytes), file_(file) {
    // Weights have no header, so only a signature this long tells that they are something else.
    if (bytes.starts_with("version https://git-lfs")) reject_foreign(bytes, "the model's weights");
    ranges_.add_file(bytes.size());
  }

  value read(layer_context& node) {
    const model_type type = node.storage("element_type");
    node.required("shape");
    const tensor shape = stored_shape(node.list("shape"));
    const std::int64_t offset = node.integer("offset");
    const std::int64_t size = node.integer("size");
    require(offset >= 0 && size >= 0 && checked_sum(offset, size) <= std::ssize(bytes_),
            "it needs {} bytes at offset {}, but the weights have {}: they are cut short, or another model's",
            size, offset, bytes_.size());
    const auto needed = static_cast<std::int64_t>(stored_size(type, shape.count()));
    require(needed <= size, "the shape {} needs {} bytes, but its size is {}", shape, needed, size);
    const std::string_view range =
        bytes_.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(needed));
    return node.constant(ranges_.read(type, shape, range, file_), type.narrow);
  }

  // Intel's zoo has the weights in f16 and in f32 under one name, and the first would fit into the second.
  void check_size(const std::vector<layer>& layers) const {
    const std::int64_t end = end_of_constants(layers);
    constexpr std::int64_t padding = 256;
    require(end == 0 || std::ssize(bytes_) - end <= end / 2 + padding,
            "the weights have {} bytes, but the model has {}: they are of another precision or model",
            bytes_.size(), end);
  }

 private:
  std::string_view bytes_;
  const mapped_file* file_;
  range_reader ranges_;
};

bool is_variable(const layer& written) {
  return written.is("ReadValue") || written.is("Assign");
}

// The number in a layer's version, or 0 if that is no known opset.
int opset_of(const layer& written) {
  int opset = newest_opset;
  while (opset > 0 && written.version != fmt::format("opset{}", opset)) --opset;
  return opset;
}

// The row for a layer's type and version, if there is one, and the opset that brought that version.
std::pair<const operation_row*, std::int64_t> find_operation(const layer& written) {
  for (const operation_row& row : all_operations()) {
    if (!written.is(row.type)) continue;
    const int named = opset_of(written);
    int meant = 0;
    for (const int opset : row.opsets) {
      if (opset <= named) meant = std::max(meant, opset);
    }
    if (meant != 0) return {&row, meant};
  }
  return {nullptr, 0};
}

// The Parameters in the file's order, and then what Results and variables need, each layer after those that
// it reads.
std::vector<std::size_t> in_order(const std::vector<layer>& layers) {
  enum class state : std::uint8_t { waiting, open, placed };
  std::vector<state> states(layers.size(), state::waiting);
  std::vector<std::size_t> next_input(layers.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> path;
  for (const std::string_view kind : {"Parameter", "Result", "Assign", "ReadValue"}) {
    for (std::size_t start = 0; start < layers.size(); ++start) {
      if (states[start] == state::waiting && layers[start].is(kind)) path.push_back(start);
      while (!path.empty()) {
        const std::size_t current = path.back();
        states[current] = state::open;
        if (next_input[current] == layers[current].inputs.size()) {
          states[current] = state::placed;
          order.push_back(current);
          path.pop_back();
          continue;
        }
        const std::size_t producer = layers[current].inputs[next_input[current]++].from.layer;
        require(states[producer] != state::open, "the graph has a cycle: \"{}\" depends on itself",
                layers[producer].name);
        if (states[producer] == state::waiting) path.push_back(producer);
      }
    }
  }
  return order;
}

std::string name_of(const layer& producer, std::size_t output) {
  const std::string& own = producer.outputs[output].name;
  if (!own.empty()) return own;
  return producer.outputs.size() > 1 ? fmt::format("{}.{}", producer.name, output) : producer.name;
}

class translation {
 public:
  translation(document model, weights_reader weights)
      : layers_(std::move(model.layers)),
        weights_(std::move(weights)),
        main_{&layers_, std::vector<translated>(layers_.size())} {
    if (model.has_preprocessing) refusals_.add("mean values", "<pre-process>");
  }

  topology translate() && {
    const std::vector<std::size_t> order = in_order(layers_);
    for (const std::size_t index : order) add_layer(main_, index);
    refusals_.throw_if_any();
    weights_.check_size(layers_);

    // Inputs and outputs have the first claim on a name.
    for (const std::size_t index : order) {
      if (layers_[index].is("Parameter")) name_input(index);
    }
    std::vector<primitive_id> outputs;
    for (const layer& each : layers_) {
      if (each.is("Result")) outputs.push_back(name_output(each));
    }
    require(!outputs.empty(), "the graph has no outputs: no layer is a Result");
    std::vector<std::pair<primitive_id, primitive_id>> states;
    for (const auto& [name, input, next] : variables_.states()) {
      const primitive_id id = unused_name(input, name);
      states.emplace_back(id, unused_name(next, id + "/next"));
    }
    for (const std::size_t index : order) name_values(index);
    for (const std::size_t index : order) add_aliases(layers_[index], index);

    topology result = std::move(draft_).finish();
    for (primitive_id& output : outputs) result.output(std::move(output));
    for (const auto& [input, next] : states) result.state(input, next);
    return result;
  }

 private:
  // A layer that is refused, or that depends on one, has no outputs.
  struct translated {
    std::vector<std::optional<value>> outputs;
    bool is_constant = false;
  };

  // The model's layers, or those of a body.
  struct scope {
    const std::vector<layer>* layers;
    std::vector<translated> results;
  };

  static std::string place_of(const layer& written) { return fmt::format("layer \"{}\"", written.name); }

  std::optional<value> read(const scope& here, source from) {
    const std::vector<std::optional<value>>& outputs = here.results[from.layer].outputs;
    if (outputs.empty()) return std::nullopt;
    if (outputs[from.output]) return outputs[from.output];
    const layer& producer = (*here.layers)[from.layer];
    refusals_.add(fmt::format("output {} of {}", from.output + 1, producer.type), place_of(producer));
    return std::nullopt;
  }

  // It lets a translator look over a layer's attributes although an input has no meaning.
  value stand_in() {
    if (!stand_in_) stand_in_ = draft_.constant(host_tensor(data_types::f32, {}));
    return *stand_in_;
  }

  // `is_sound` says whether the parameters have a meaning, and then whether the results have.
  layer_values add_body(const body& which, const layer_values& parameters, bool& is_sound) {
    scope inner{&which.layers, std::vector<translated>(which.layers.size())};
    layer_values results;
    ++open_bodies_;
    for (const std::size_t index : in_order(which.layers)) {
      const layer& written = which.layers[index];
      if (written.is("Parameter")) {
        require(parameters.contains(index) && written.outputs.size() == 1,
                "nothing leads to the Parameter \"{}\" of its {}", written.name, which.name);
        if (is_sound) inner.results[index].outputs = {parameters.at(index)};
        continue;
      }
      add_layer(inner, index);
      if (!written.is("Result")) continue;
      require(written.inputs.size() == 1, "the Result \"{}\" has {} inputs", written.name,
              written.inputs.size());
      const std::optional<value> found = read(inner, written.inputs.front().from);
      is_sound = is_sound && found;
      results.emplace(index, found ? *found : stand_in());
    }
    --open_bodies_;
    return results;
  }

  void add_layer(scope& here, std::size_t index) {
    const layer& written = (*here.layers)[index];
    bool is_sound = true;
    std::vector<std::optional<value>> inputs;
    std::vector<bool> are_constant;
    for (const port& input : written.inputs) {
      const std::optional<value> found = read(here, input.from);
      is_sound = is_sound && found;
      inputs.emplace_back(found ? *found : stand_in());
      are_constant.push_back(here.results[input.from.layer].is_constant);
    }
    const bool is_constant = !written.is("Parameter") && !is_variable(written) &&
                             std::ranges::all_of(are_constant, std::identity());
    const std::string place = place_of(written);
    try {
      auto [outputs, refusals] = run_translator(written, std::move(inputs), std::move(are_constant),
                                                [&](const body& which, const layer_values& parameters) {
                                                  return add_body(which, parameters, is_sound);
                                                });
      for (const std::string& refusal : refusals) refusals_.add(refusal, place);
      if (is_sound && refusals.empty()) here.results[index] = {std::move(outputs), is_constant};
    } catch (const unsupported& refusal) {
      refusals_.add(fmt::format("{} with {}", written.type, refusal.what()), place);
    } catch (const error&) {
      // Otherwise the fault may be a stand-in's.
      if (is_sound) rethrow_in(fmt::format("{} \"{}\"", written.type, written.name));
    }
  }

  layer_context::outcome run_translator(const layer& written, std::vector<std::optional<value>> inputs,
                                        std::vector<bool> are_constant, body_translator translate_body) {
    const auto [row, opset] = find_operation(written);
    layer_context node(draft_, written, opset, std::move(inputs), std::move(are_constant),
                       std::move(translate_body));
    if (row != nullptr) {
      row->translate(node);
    } else if (is_stored(written)) {
      node.output(weights_.read(node));
    } else if (written.is("Parameter")) {
      const data_types type = node.type("element_type");
      node.output(draft_.input({type, parse_shape(node.required("shape"))}));
    } else if (is_variable(written) && opset_of(written) >= 3) {
      if (open_bodies_ != 0) return {{}, {fmt::format("{} in a body", written.type)}};
      if (written.is("Assign")) {
        variables_.assign(node);
      } else {
        variables_.read(node);
      }
    } else if (written.is("Result")) {
      node.input(0);
    } else {
      return {{}, {fmt::format("the operation {} of {}", written.type, written.version)}};
    }
    return std::move(node).finish();
  }

  // Whether the name now stands for the value.
  bool claim(source from, const std::string& name) {
    const std::optional<value> which = main_.results[from.layer].outputs[from.output];
    if (!which) return false;
    const auto [owner, is_new] = owners_.try_emplace(name, which->index);
    if (is_new) draft_.name(*which, name, layers_[from.layer].name);
    return owner->second == which->index;
  }

  void name_input(std::size_t index) {
    const std::string name = name_of(layers_[index], 0);
    require(claim({index, 0}, name), "two inputs are called \"{}\"", name);
  }

  primitive_id name_output(const layer& result) {
    const source from = result.inputs.front().from;
    std::string wanted = name_of(layers_[from.layer], from.output);
    const std::vector<std::string>& own = result.output_names;
    if (!own.empty() && std::ranges::count(own, wanted) == 0) wanted = own.front();
    std::string name = wanted;
    // Several Results may read one tensor, and each is an output.
    while (!claim(from, name) || !output_names_.insert(name).second)
      name = fmt::format("{}:{}", wanted, ++clashes_);
    draft_.keep(*main_.results[from.layer].outputs[from.output]);
    return name;
  }

  primitive_id unused_name(value which, const std::string& wanted) {
    std::string name = wanted;
    while (!owners_.try_emplace(name, which.index).second) name = fmt::format("{}:{}", wanted, ++clashes_);
    draft_.name(which, name, wanted);
    return name;
  }

  void name_values(std::size_t index) {
    const layer& written = layers_[index];
    for (std::size_t output = 0; output < written.outputs.size(); ++output) {
      if (!written.outputs[output].name.empty()) claim({index, output}, name_of(written, output));
    }
  }

  // A name that is taken keeps its first meaning.
  void add_aliases(const layer& written, std::size_t index) {
    const auto add = [&](source from, const std::vector<std::string>& names) {
      const std::optional<value> which = main_.results[from.layer].outputs[from.output];
      for (const std::string& name : names) {
        if (which && owners_.try_emplace(name, which->index).second) draft_.alias(*which, name);
      }
    };
    if (written.is("Result")) add(written.inputs.front().from, written.output_names);
    for (std::size_t output = 0; output < written.outputs.size(); ++output)
      add({index, output}, written.outputs[output].names);
  }

  std::vector<layer> layers_;
  weights_reader weights_;
  scope main_;
  draft draft_;
  variable_table variables_;
  std::size_t open_bodies_ = 0;
  std::optional<value> stand_in_;
  refusal_list refusals_;
  std::unordered_map<std::string, std::size_t> owners_;  // For each name, the index of its value.
  std::unordered_set<std::string> output_names_;
  std::size_t clashes_ = 0;
};

}  // namespace

const std::vector<operation_row>& all_operations() {
  static const std::vector<operation_row> table = [] {
    std::vector<operation_row> rows;
    for (const auto family : {control_operations(), elementwise_operations(), layer_operations(),
                              shape_operations(), vision_operations()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    std::ranges::sort(rows, {}, &operation_row::type);
    return rows;
  }();
  return table;
}

topology read_model(std::string_view xml, std::string_view weights) {
  return translation(parse_document(xml), {weights, nullptr}).translate();
}

topology read_model(std::string_view xml, const std::function<mapped_file()>& open_weights) {
  document model = parse_document(xml);
  if (!has_constants(model.layers)) {
    return translation(std::move(model), {{}, nullptr}).translate();
  }
  const mapped_file weights = open_weights();
  return translation(std::move(model), {weights.bytes(), &weights}).translate();
}

}  // namespace clinfer::openvino

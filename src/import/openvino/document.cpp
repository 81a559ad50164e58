#include "import/openvino/document.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <pugixml.hpp>
#include <utility>

#include "core/errors.hpp"
#include "import/files.hpp"
#include "import/tally.hpp"

namespace clinfer::openvino {
namespace {

template <class Number>
Number parse_number(std::string_view text, std::string_view what, std::string_view expected) {
  text = trimmed(text);
  Number number{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(problem == std::errc{} && end == text.data() + text.size(), "{} is \"{}\"; expected {}", what, text,
          expected);
  return number;
}

std::int64_t integer_of(pugi::xml_node element, const char* name) {
  return parse_integer(element.attribute(name).value(), fmt::format("the {}'s {}", element.name(), name));
}

// They are parted by commas, which a backslash escapes.
std::vector<std::string> split_names(std::string_view text) {
  std::vector<std::string> names(1);
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with(',')) {
      names.emplace_back();
      continue;
    }
    if (text.starts_with("\\,")) text.remove_prefix(1);
    names.back() += text.front();
  }
  std::erase(names, "");
  return names;
}

// A tensor may have several names, among them what a converter made up: "63", "ids.1" or
// "/head/Gemm_output_0".
std::string best_name(const std::vector<std::string>& names, const std::string& layer_name) {
  if (names.empty()) return {};
  if (std::ranges::count(names, layer_name) != 0) return layer_name;
  const auto artificiality = [](const std::string& name) {
    const std::size_t last_letter = name.find_last_not_of("0123456789");
    if (last_letter == std::string::npos) return 2;
    return name[last_letter] == '.' || name.starts_with('/') ? 1 : 0;
  };
  return *std::ranges::min_element(names, {}, artificiality);
}

// The parser's tree takes many times the memory of its text, so the limits are checked before it is built.
void check_limits(std::string_view xml) {
  tally size;
  size.add_document(xml, "<=,");
  constexpr std::string_view tag = "<layer";
  for (std::size_t at = xml.find(tag); at != std::string_view::npos; at = xml.find(tag, at + 1)) {
    if (!xml.substr(at).starts_with("<layers")) size.add_nodes(1);
  }
}

// The parser converts the encodings that a file declares, and takes any other bytes for UTF-8.
void check_encoding(pugi::xml_node element) {
  constexpr std::string_view what = "a name or value in the XML";
  require_utf8(element.name(), what);
  require_utf8(element.text().get(), what);
  for (const pugi::xml_attribute each : element.attributes()) {
    require_utf8(each.name(), what);
    require_utf8(each.value(), what);
  }
}

port_link link_of(pugi::xml_node entry, std::size_t inner) {
  const auto given = [&](const char* name) {
    return entry.attribute(name).empty() ? std::nullopt : std::optional(integer_of(entry, name));
  };
  return {integer_of(entry, "external_port_id"),
          inner,
          entry.attribute("purpose").value(),
          given("axis"),
          given("start").value_or(0),
          given("end").value_or(-1),
          given("stride").value_or(1),
          given("part_size").value_or(1)};
}

// Ids are labels. This finds a port's place from the ids of its layer and of itself.
using port_places = std::map<std::pair<std::int64_t, std::int64_t>, source>;

class reader {
 public:
  reader(tally& size, int depth) : size_(&size), depth_(depth) { check_nesting(depth); }

  std::vector<layer> read(pugi::xml_node net) {
    for (const pugi::xml_node element : net.child("layers").children("layer")) add_layer(element);
    for (const pugi::xml_node element : net.child("edges").children("edge")) add_edge(element);
    for (const layer& each : layers_) {
      const auto loose = std::ranges::find_if(
          each.inputs, [](const port& input) { return input.from.layer == source::none; });
      require(loose == each.inputs.end(), "{} \"{}\": no edge leads to input {}", each.type, each.name,
              loose - each.inputs.begin() + 1);
    }
    return std::move(layers_);
  }

 private:
  void add_layer(pugi::xml_node element) try {
    const std::int64_t id = integer_of(element, "id");
    layer added{element.attribute("name").value(), element.attribute("type").value(),
                element.attribute("version").value()};
    require(!added.type.empty(), "it has no type");
    added.output_names = split_names(element.attribute("output_names").value());
    if (added.name.empty()) added.name = fmt::format("{}_{}", added.type, id);
    for (const pugi::xml_attribute each : element.child("data").attributes()) {
      added.attributes.push_back({each.name(), each.value()});
    }
    added.inputs = ports_of(element.child("input"), id, added.name, inputs_);
    added.outputs = ports_of(element.child("output"), id, added.name, outputs_);
    for (const std::string prefix : {"", "then_", "else_"}) {
      if (!element.child((prefix + "body").c_str()).empty())
        added.bodies.push_back(body_of(element, prefix, added));
    }
    places_.emplace(id, layers_.size());
    layers_.push_back(std::move(added));
  } catch (const error&) {
    rethrow_in(fmt::format("layer \"{}\"", element.attribute("name").value()));
  }

  body body_of(pugi::xml_node element, const std::string& prefix, const layer& owner) const {
    reader inner(*size_, depth_ + 1);
    body found{prefix + "body", inner.read(element.child((prefix + "body").c_str()))};
    const auto place_of = [&](pugi::xml_node entry, const char* key, std::string_view kind) {
      const auto place = inner.places_.find(integer_of(entry, key));
      require(place != inner.places_.end() && found.layers[place->second].is(kind),
              "its {} has no {} with the id {}", found.name, kind, integer_of(entry, key));
      return place->second;
    };
    const pugi::xml_node map = element.child((prefix + "port_map").c_str());
    for (const pugi::xml_node entry : map.children("input")) {
      found.inputs.push_back(link_of(entry, place_of(entry, "internal_layer_id", "Parameter")));
      require(found.inputs.back().outer < std::ssize(owner.inputs), "its {} reads input {}, which it lacks",
              found.name, found.inputs.back().outer);
    }
    for (const pugi::xml_node entry : map.children("output"))
      found.outputs.push_back(link_of(entry, place_of(entry, "internal_layer_id", "Result")));
    // The outputs' ids go on from the inputs' in some files, and start at 0 in others.
    std::ranges::stable_sort(found.outputs, {}, &port_link::outer);
    for (std::int64_t place = 0; port_link & link : found.outputs) {
      if (link.outer >= 0) link.outer = place++;
    }
    for (const pugi::xml_node entry : element.child("back_edges").children("edge"))
      found.back_edges.push_back(
          {place_of(entry, "from-layer", "Result"), place_of(entry, "to-layer", "Parameter")});
    return found;
  }

  std::vector<port> ports_of(pugi::xml_node list, std::int64_t layer_id, const std::string& layer_name,
                             port_places& places) const {
    std::vector<port> ports;
    for (const pugi::xml_node element : list.children("port")) {
      const std::int64_t id = integer_of(element, "id");
      require(places.try_emplace({layer_id, id}, source{layers_.size(), ports.size()}).second,
              "there are two of port {} of layer {}", id, layer_id);
      const std::vector<std::string> names = split_names(element.attribute("names").value());
      ports.push_back({{}, best_name(names, layer_name), names});
      for (const pugi::xml_node size : element.children("dim")) {
        const dimension axis = parse_dimension(size.text().get(), "a port's dimension");
        ports.back().dimensions.push_back(axis.is_symbolic ? -1 : axis.size);
      }
    }
    return ports;
  }

  void add_edge(pugi::xml_node element) {
    const auto find = [&](const port_places& places, const char* layer_key, const char* port_key) {
      const std::pair ids{integer_of(element, layer_key), integer_of(element, port_key)};
      const auto found = places.find(ids);
      require(found != places.end(), "an edge has {} = {} and {} = {}, but there is no such port", layer_key,
              ids.first, port_key, ids.second);
      return found->second;
    };
    const auto [target, index] = find(inputs_, "to-layer", "to-port");
    port& input = layers_[target].inputs[index];
    require(input.from.layer == source::none, "layer \"{}\": two edges lead to input {}",
            layers_[target].name, index + 1);
    input.from = find(outputs_, "from-layer", "from-port");
    // An edge is short, but each use of a value repeats its name.
    const layer& producer = layers_[input.from.layer];
    size_->add_text(std::max(producer.name.size(), producer.outputs[input.from.output].name.size()));
  }

  std::vector<layer> layers_;
  port_places inputs_;
  port_places outputs_;
  std::map<std::int64_t, std::size_t> places_;  // Of the layers, by their ids.
  tally* size_;
  int depth_;
};

}  // namespace

bool layer::is(std::string_view kind) const {
  return equal_ignoring_case(type, kind);
}

document parse_document(std::string_view xml) {
  if (!xml.starts_with('<')) reject_foreign(xml, "an OpenVINO model");
  check_limits(xml);
  pugi::xml_document tree;
  const pugi::xml_parse_result parsed =
      tree.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata);
  if (parsed.status != pugi::status_ok) {
    const std::string_view read = xml.substr(0, static_cast<std::size_t>(parsed.offset));
    fail("the XML is cut short or damaged near line {}: {}", std::ranges::count(read, '\n') + 1,
         parsed.description());
  }
  const pugi::xml_node net = tree.document_element();
  check_encoding(net);
  require(net.name() == std::string_view("net"),
          "the file is not an OpenVINO model: its root is <{}>; expected <net>", net.name());
  const std::int64_t version = integer_of(net, "version");
  require<unsupported>(version == 10 || version == 11, "the IR version is {}; expected 10 or 11", version);
  // The rest of a file is a converter's notes, which are not read.
  for (const char* part : {"layers", "edges"}) {
    net.child(part).find_node([](pugi::xml_node element) {
      check_encoding(element);
      return false;
    });
  }
  tally size;
  return {reader(size, 0).read(net), !net.child("pre-process").first_child().empty()};
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(left, right, {}, lower, lower);
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> entries;
  for (text = trimmed(text); !text.empty();) {
    const std::size_t comma = text.find(',');
    entries.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(comma == std::string_view::npos ? text.size() : comma + 1);
  }
  return entries;
}

std::int64_t parse_integer(std::string_view text, std::string_view what) {
  return parse_number<std::int64_t>(text, what, "an integer");
}

double parse_real(std::string_view text, std::string_view what) {
  return parse_number<double>(text, what, "a number");
}

dimension parse_dimension(std::string_view text, std::string_view what) {
  dimension dynamic("");
  if (const std::size_t dots = text.find(".."); dots != std::string_view::npos) {
    const auto bound = [&](std::string_view written, std::int64_t if_open) {
      const std::int64_t number = trimmed(written).empty() ? -1 : parse_integer(written, what);
      return number == -1 ? if_open : number;
    };
    dynamic.least = bound(text.substr(0, dots), dynamic.least);
    dynamic.most = bound(text.substr(dots + 2), dynamic.most);
    require(0 <= dynamic.least && dynamic.least <= dynamic.most, "{} is {}; expected a range of sizes", what,
            text);
    return dynamic;
  }
  const std::int64_t size = text == "?" ? -1 : parse_integer(text, what);
  require(size >= -1, "{} is {}; expected a size, or -1", what, size);
  return size == -1 ? dynamic : size;
}

}  // namespace clinfer::openvino

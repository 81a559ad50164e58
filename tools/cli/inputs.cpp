#include "inputs.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <random>

#include "clinfer/load.hpp"
#include "support.hpp"

namespace clinfer::cli {
namespace {

// One of the model's inputs, and what the command line says about it.
struct slot {
  std::string name;
  input_layout wanted;
  std::optional<std::string> file{};
  std::optional<std::string> shape{};
  std::optional<memory> values{};
};

std::string names_of(const std::vector<slot>& slots) {
  std::string names;
  for (const slot& each : slots) names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", each.name);
  return names.empty() ? "none" : names;
}

// The input that a "[NAME=]TEXT" argument names, if any. A name may hold "=" as well as a path, so the
// model's names decide where an argument is cut.
slot* slot_named_by(const std::string& argument, std::vector<slot>& slots) {
  slot* named = nullptr;
  for (slot& each : slots) {
    const bool is_longer = named == nullptr || each.name.size() > named->name.size();
    if (is_longer && argument.starts_with(each.name + '=')) named = &each;
  }
  return named;
}

// Hands out such arguments: by name, then the others in the model's order.
void distribute(std::string_view option, const std::vector<std::string>& arguments, std::vector<slot>& slots,
                std::optional<std::string> slot::* field) {
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (slot* named = slot_named_by(argument, slots)) {
      if (named->*field) reject("{} names the input \"{}\" twice", option, named->name);
      named->*field = argument.substr(named->name.size() + 1);
    } else if (const auto cut = argument.find('=');
               cut == std::string::npos || std::filesystem::exists(argument)) {
      unnamed.push_back(argument);
    } else {
      reject("the model has no input \"{}\"; its inputs are {}", argument.substr(0, cut), names_of(slots));
    }
  }
  for (const std::string& argument : unnamed) {
    const auto vacant = std::ranges::find_if(slots, [&](const slot& each) { return !(each.*field); });
    if (vacant == slots.end()) {
      reject("{} {} is one too many; the model's inputs are {}", option, argument, names_of(slots));
    }
    (*vacant).*field = argument;
  }
}

// A set ends where an input would get a second shape. There is always one.
std::vector<std::vector<std::string>> shape_sets(const std::vector<std::string>& arguments,
                                                 std::vector<slot>& slots) {
  std::vector<std::vector<std::string>> sets(1);
  for (const std::string& argument : arguments) {
    const slot* named = slot_named_by(argument, slots);
    const auto is_rival = [&](const std::string& other) {
      return named != nullptr && slot_named_by(other, slots) == named;
    };
    if (sets.back().size() == slots.size() || std::ranges::any_of(sets.back(), is_rival)) sets.emplace_back();
    sets.back().push_back(argument);
  }
  return sets;
}

bool fits(const input_layout& wanted, std::span<const std::int64_t> sizes) {
  return std::ranges::equal(wanted.shape, sizes, [](const dimension& axis, std::int64_t size) {
    return axis.is_symbolic || axis.size == size;
  });
}

// The first size that each symbol has taken. It serves the inputs whose sizes nothing else tells.
using symbol_table = std::map<std::string, std::int64_t>;

void note_symbols(const input_layout& wanted, std::span<const std::int64_t> sizes, symbol_table& symbols) {
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!wanted.shape[axis].symbol.empty()) symbols.emplace(wanted.shape[axis].symbol, sizes[axis]);
  }
}

void fix_shape(slot& input, symbol_table& symbols) {
  const auto sizes = parse_sizes(*input.shape);
  if (!sizes) reject("--shape has \"{}\"; expected sizes as in 1x3x224x224", *input.shape);
  if (!fits(input.wanted, *sizes)) {
    reject("--shape has {}, but the input \"{}\" is {}", *input.shape, input.name, input.wanted.to_string());
  }
  note_symbols(input.wanted, *sizes, symbols);
  input.wanted.shape.assign(sizes->begin(), sizes->end());
}

// For the dimensions that are still open.
void assume_shape(slot& input, const tensor& shape, const symbol_table& symbols) {
  if (!fits(input.wanted, shape.sizes())) return;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (!symbols.contains(input.wanted.shape[axis].symbol)) input.wanted.shape[axis] = shape[axis];
  }
}

// Another width of the same kind of number is a matter of storage. Another kind is a mistake.
bool is_same_kind(data_types left, data_types right) {
  return data_type_traits::is_floating_point(left) == data_type_traits::is_floating_point(right) &&
         (left == data_types::boolean) == (right == data_types::boolean);
}

memory load_tensor_file(const std::filesystem::path& file) {
  if (const std::string extension = extension_of(file); extension != ".npy" && extension != ".pb") {
    reject(R"({}: the extension "{}" names no kind of input; expected a tensor (.npy, .pb) or an image )"
           "(.png, .jpg, .jpeg, .bmp)",
           file.string(), extension);
  }
  return load_tensor(file);
}

memory read_file(const slot& input, const image_options& image) {
  const std::filesystem::path file = *input.file;
  // The library names the file in its own errors.
  std::optional<memory> values = is_image(file) ? std::nullopt : std::optional(load_tensor_file(file));
  try {
    if (!values) values = load_image(file, input.wanted, image);
    const layout& found = values->get_layout();
    if (!is_same_kind(found.data_type, input.wanted.data_type) || !fits(input.wanted, found.size.sizes())) {
      reject("it holds {} {}, but the input \"{}\" is {}", data_type_traits::name(found.data_type),
             found.size.to_string(), input.name, input.wanted.to_string());
    }
    if (found.data_type == input.wanted.data_type) return *values;
    return from_numbers({input.wanted.data_type, found.size}, to_numbers(*values));
  } catch (const invalid_input& problem) {
    reject("{}: {}", file.string(), problem.what());
  }
}

tensor resolve_shape(const slot& input, symbol_table& symbols) {
  std::vector<std::int64_t> sizes;
  for (const dimension& axis : input.wanted.shape) {
    if (!axis.is_symbolic) {
      sizes.push_back(axis.size);
    } else if (symbols.contains(axis.symbol)) {
      sizes.push_back(symbols.at(axis.symbol));
    } else if (sizes.empty()) {
      notify(fmt::format("taking 1 for the first dimension of \"{}\"; --shape sets another", input.name));
      sizes.push_back(1);
      note_symbols(input.wanted, sizes, symbols);
    } else {
      reject("the input \"{0}\" is {1}; give its sizes with --shape {0}=AxBx...", input.name,
             input.wanted.to_string());
    }
  }
  return tensor(sizes);
}

// No element is zero, which some hardware multiplies with less power and so faster. Wide integers are
// indices and booleans are masks, for which 1 is the only safe value.
memory random_values(const layout& description, std::mt19937& generator) {
  std::vector<double> numbers(static_cast<std::size_t>(description.count()), 1);
  if (data_type_traits::is_floating_point(description.data_type)) {
    std::uniform_real_distribution<double> magnitude(0.001, 2);
    for (double& number : numbers) number = (generator() % 2 == 0 ? 1 : -1) * magnitude(generator);
  } else if (description.data_type == data_types::u8 || description.data_type == data_types::i8) {
    std::uniform_int_distribution<int> level(1, 127);
    for (double& number : numbers) number = level(generator);
  }
  return from_numbers(description, numbers);
}

std::vector<slot> slots_with_files(const topology& model, const options& given) {
  std::vector<slot> slots;
  for (const topology::node& node : model.get_nodes()) {
    if (const auto* wanted = std::get_if<input_layout>(&node.definition)) slots.push_back({node.id, *wanted});
  }
  distribute("-i", given.inputs, slots, &slot::file);
  return slots;
}

}  // namespace

std::vector<std::filesystem::path> files_read(const model_package& model, const options& given) {
  std::vector files{given.model, given.weights, given.tuning_file, given.labels, given.picture};
  files.insert(files.end(), model.weight_files.begin(), model.weight_files.end());
  for (const slot& input : slots_with_files(model.description, given)) {
    if (input.file) files.emplace_back(*input.file);
  }
  return files;
}

darknet_options darknet_size(const options& given) {
  std::vector<dimension> axes{"batch", "height", "width"};
  axes.insert(given.takes_u8_images ? axes.end() : axes.begin() + 1, "channels");
  std::vector<slot> slots{{"image", {data_types::f32, axes}}};
  symbol_table symbols;
  distribute("-i", given.inputs, slots, &slot::file);
  distribute("--shape", shape_sets(given.shapes, slots).front(), slots, &slot::shape);
  slot& image = slots.front();
  if (image.shape) {
    fix_shape(image, symbols);
  } else if (image.file && !is_image(*image.file)) {
    const tensor size = load_tensor_file(*image.file).get_layout().size;
    if (fits(image.wanted, size.sizes())) note_symbols(image.wanted, size.sizes(), symbols);
  }
  return symbols.empty() ? darknet_options{} : darknet_options{symbols.at("width"), symbols.at("height")};
}

std::vector<named_memory> make_inputs(const topology& model, const options& given, missing_input policy,
                                      const std::map<primitive_id, tensor>& saved_shapes) {
  std::vector<slot> slots = slots_with_files(model, given);
  distribute("--shape", given.shapes, slots, &slot::shape);
  image_options for_bytes = given.image;
  if (given.takes_u8_images) for_bytes.values = {};
  if (for_bytes.any() &&
      std::ranges::none_of(slots, [](const slot& each) { return each.file && is_image(*each.file); })) {
    reject("--resize, --crop, --mean and --std prepare an image, but no input is a PNG, JPEG or BMP file");
  }

  symbol_table symbols;
  for (slot& input : slots) {
    if (input.shape) fix_shape(input, symbols);
    if (input.file) {
      input.values = read_file(input, input.wanted.data_type == data_types::u8 ? for_bytes : given.image);
      note_symbols(input.wanted, input.values->get_layout().size.sizes(), symbols);
    } else if (policy == missing_input::is_an_error) {
      reject("the input \"{0}\" ({1}) has no file; give one with -i {0}=FILE", input.name,
             input.wanted.to_string());
    }
  }

  for (slot& input : slots) {
    if (!input.values && saved_shapes.contains(input.name))
      assume_shape(input, saved_shapes.at(input.name), symbols);
  }

  std::mt19937 generator;  // Its fixed seed makes runs repeat.
  std::vector<named_memory> inputs;
  for (slot& input : slots) {
    if (!input.values)
      input.values = random_values({input.wanted.data_type, resolve_shape(input, symbols)}, generator);
    inputs.push_back({input.name, *input.values});
  }
  return inputs;
}

std::vector<std::vector<named_memory>> make_input_sets(const model_package& model, options given) {
  std::vector<slot> slots = slots_with_files(model.description, given);
  std::vector<std::vector<named_memory>> sets;
  std::map<primitive_id, tensor> known = model.input_shapes;
  for (std::vector<std::string>& shapes : shape_sets(given.shapes, slots)) {
    given.shapes = std::move(shapes);
    sets.push_back(make_inputs(model.description, given, missing_input::is_random, known));
    for (const auto& [name, values] : sets.back()) known[name] = values.get_layout().size;
    given.inputs.clear();
    given.image = {};
  }
  return sets;
}

}  // namespace clinfer::cli

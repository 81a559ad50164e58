#include "import/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <vector>

#include "core/errors.hpp"
#include "import/elements.hpp"
#include "import/files.hpp"
#include "import/tally.hpp"

namespace clinfer::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// As in "f4".
std::string code_of(const detail::type_facts& facts) {
  return fmt::format("{}{}", facts.kind, facts.bytes);
}

// The tokens of the Python dictionary that is a file's header.
class scanner {
 public:
  explicit scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { check(accept(token), token); }

  std::string_view text() {
    const std::string_view quote = accept("'") ? "'" : "\"";
    if (quote != "'") check(accept(quote), "a string");
    const std::string_view result = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(result.size());
    expect(quote);
    return result;
  }

  bool truth() {
    if (accept("True")) return true;
    check(accept("False"), "True or False");
    return false;
  }

  std::vector<std::int64_t> numbers() {
    std::vector<std::int64_t> result;
    expect("(");
    items_until(")", [&] { result.push_back(number()); });
    return result;
  }

  template <class Read>
  void items_until(std::string_view closing, Read read) {
    while (!accept(closing)) {
      read();
      if (accept(",")) continue;
      expect(closing);
      return;
    }
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size())); }

  void check(bool found, std::string_view expected) const {
    require(found, "the header is damaged: expected {} before \"{:.20}\"", expected, rest_);
  }

  std::int64_t number() {
    skip_spaces();
    std::int64_t result = 0;
    const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), result);
    check(problem == std::errc{}, "a dimension");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 wrote long integers so.
    return result;
  }

  std::string_view rest_;
};

struct header {
  data_types type;
  bool big_endian;
  bool fortran_order;
  tensor shape;
};

header parse_header(std::string_view text) {
  tally().add_document(text, ",");
  std::string_view description;
  std::optional<bool> fortran_order;
  std::optional<tensor> shape;
  scanner tokens(text);
  tokens.expect("{");
  tokens.items_until("}", [&] {
    const std::string_view key = tokens.text();
    tokens.expect(":");
    if (key == "descr") {
      require(!tokens.accept("["), "the array holds records; expected numbers or booleans");
      description = tokens.text();
    } else if (key == "fortran_order") {
      fortran_order = tokens.truth();
    } else {
      require(key == "shape", "the header is damaged: it has the unknown key \"{:.20}\"", key);
      shape = stored_shape(tokens.numbers());
    }
  });
  if (description.empty() || !fortran_order || !shape) {
    fail("the header is damaged: it needs descr, fortran_order and shape");
  }

  // f16 comes before bf16, which NumPy lacks.
  const auto* row = std::ranges::find(detail::all_types, description.substr(1), code_of);
  require(row != detail::all_types.end() && description.find_first_of("<>|=") == 0,
          "the array has the type \"{:.20}\"; expected booleans, integers or floats of up to 64 bits",
          description);
  return {row->type, description.front() == '>', *fortran_order, *shape};
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  require(count <= bytes.size(), "the file is cut short inside its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string with_bytes_swapped(std::string_view bytes, std::size_t element_size) {
  std::string swapped(bytes);
  for (std::size_t at = 0; at + element_size <= swapped.size(); at += element_size) {
    std::reverse(&swapped[at], &swapped[at + element_size]);
  }
  return swapped;
}

host_tensor from_column_major(const host_tensor& stored) {
  arrangement reversed = row_major(stored.shape().rank());
  std::ranges::reverse(reversed.order);
  return read_view(stored.bytes().data(), stored.type(), dense_view(stored.shape(), reversed));
}

}  // namespace

host_tensor read(std::string_view bytes) {
  reject_foreign(bytes, "a NumPy array");
  require(magic.starts_with(bytes.substr(0, magic.size())), "the file is not a NumPy array");
  const int version = static_cast<unsigned char>(take(bytes, magic.size() + 2)[magic.size()]);
  require(version >= 1 && version <= 3, "the file has format version {}; expected 1, 2 or 3", version);

  std::uint32_t header_size = 0;
  const std::string_view size_field = take(bytes, version == 1 ? 2 : 4);
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const auto [type, big_endian, fortran_order, shape] = parse_header(take(bytes, header_size));

  const host_tensor values =
      big_endian ? decode(type, shape, with_bytes_swapped(bytes, data_type_traits::size_of(type)))
                 : decode(type, shape, bytes);
  return fortran_order ? from_column_major(values) : values;
}

host_tensor storable(const host_tensor& values) {
  return values.type() == data_types::bf16 ? values.converted(data_types::f32) : values;
}

std::string header_for(const value_type& description) {
  const detail::type_facts facts = detail::facts_of(description.type);
  std::string dimensions;
  for (const std::int64_t size : description.shape) {
    dimensions += fmt::format("{}{}", dimensions.empty() ? "" : ", ", size);
  }
  if (description.shape.rank() == 1) dimensions += ',';
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 facts.bytes == 1 ? '|' : '<', code_of(facts), dimensions);

  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr std::size_t preamble_size = magic.size() + 4;
  text.append(63 - (preamble_size + text.size()) % 64, ' ');
  text += '\n';
  const std::string version_and_size{1, 0, static_cast<char>(text.size() % 256),
                                     static_cast<char>(text.size() / 256)};
  return std::string(magic) + version_and_size + text;
}

}  // namespace clinfer::npy

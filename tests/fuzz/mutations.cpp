#include "fuzz/mutations.hpp"

#include <fmt/core.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <random>

#include "clinfer/error.hpp"
#include "import/native/container.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer defines it
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace clinfer::test::fuzz {
namespace {

using protozero::pbf_wire_type;

struct field {
  std::uint32_t number;
  pbf_wire_type type;
  std::string_view whole;
  std::string_view content{};  // If it has a length.
};

// None if it is no message.
std::vector<field> fields_of(std::string_view message) try {
  std::vector<field> fields;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    field next{reader.tag(), reader.wire_type(), {}};
    if (next.type == pbf_wire_type::length_delimited) {
      const protozero::data_view content = reader.get_view();
      next.content = {content.data(), content.size()};
    } else {
      reader.skip();
    }
    next.whole = {start, reader.data().data()};
    fields.push_back(next);
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

class mutator {
 public:
  explicit mutator(unsigned seed) : dice_(seed) {}

  std::string any(syntax kind, std::string input) {
    if (input.empty() || one_in(5)) return blindly(std::move(input));
    switch (kind) {
      case syntax::text: return as_text(std::move(input));
      case syntax::protobuf: return as_message(std::move(input));
      case syntax::container: return as_container(input);
      default: return as_elements(std::move(input));
    }
  }

 private:
  std::size_t below(std::size_t end) { return dice_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  std::int64_t integer() {
    if (one_in(2)) return static_cast<std::int64_t>(below(12)) - 3;
    constexpr auto exponents = std::to_array<unsigned>({8, 16, 24, 30, 31, 32, 47, 62, 63, 63});
    const std::uint64_t near_power =
        (std::uint64_t{1} << exponents.at(below(exponents.size()))) + below(3) - 1;
    return static_cast<std::int64_t>(one_in(4) ? -near_power : near_power);
  }

  float real() {
    using limits = std::numeric_limits<float>;
    constexpr std::array special{
        0.0F, 0.3F, 1e-9F, limits::denorm_min(), limits::max(), limits::infinity(), limits::quiet_NaN()};
    const float size = one_in(2) ? static_cast<float>(integer()) : special.at(below(special.size()));
    return one_in(4) ? -size : size;
  }

  static std::string blindly(std::string bytes) {
    const std::size_t size = bytes.size();
    bytes.resize(size + 64);
    bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
    return bytes;
  }

  template <class Element>
  void overwrite(std::string& bytes, Element value) {
    const std::size_t count = bytes.size() / sizeof value;
    if (count > 0)
      std::memcpy(&bytes[bytes.size() - (below(count) + 1) * sizeof value], &value, sizeof value);
  }

  // The elements end with the bytes.
  std::string as_elements(std::string bytes) {
    if (one_in(2)) {
      overwrite(bytes, integer());
    } else {
      overwrite(bytes, real());
    }
    return bytes;
  }

  // Text may be followed by a zero byte and elements.
  std::string as_text(std::string text) {
    if (text.empty()) return text;
    const std::size_t place = below(text.size());
    const std::size_t zero = text.find('\0');
    if (zero != std::string::npos && one_in(4)) return text.substr(0, zero) + as_elements(text.substr(zero));
    if (one_in(5)) {
      const std::size_t start = text.rfind('\n', place) + 1;
      const std::string line = text.substr(start, text.find('\n', start) - start + 1);
      return one_in(2) ? text.erase(start, line.size())
                       : text.insert(text.rfind('\n', below(text.size())) + 1, line);
    }
    const std::size_t start = number_after(text, place);
    if (start == std::string::npos) return blindly(std::move(text));
    const std::size_t size = text.find_first_not_of("-.0123456789", start) - start;
    std::string number = one_in(8) ? fmt::format("{}", real()) : std::to_string(integer());
    if (one_in(10)) number = one_in(2) ? number + "," + text.substr(start, size) : "";
    return text.replace(start, size, number);
  }

  // It passes over the numbers that link IR's layers, of which there are many and few other values make
  // sense.
  static std::size_t number_after(std::string_view text, std::size_t place) {
    constexpr std::string_view digits = "-0123456789";
    while ((place = text.find_first_of(digits, place)) != std::string_view::npos) {
      const std::string_view before = text.substr(0, place);
      const bool starts_value = before.find_last_of("=\",:[>( ") + 1 == place;
      if (starts_value && !before.ends_with("id=\"") && !before.ends_with("layer=\"") &&
          !before.ends_with("port=\""))
        break;
      ++place;
    }
    return place;
  }

  std::string as_message(std::string message) {
    const std::vector<field> fields = fields_of(message);
    if (fields.empty()) return one_in(2) ? as_elements(std::move(message)) : blindly(std::move(message));
    // Half of the time, a larger field is more likely.
    const char* byte = &message[below(message.size())];
    const auto holds_byte = [&](const field& each) { return byte < each.whole.data() + each.whole.size(); };
    const field& old = one_in(2) ? fields[below(fields.size())] : *std::ranges::find_if(fields, holds_byte);

    std::string changed;
    protozero::pbf_writer writer(changed);
    if (one_in(16)) {
      if (one_in(2)) changed.append(old.whole).append(old.whole);
    } else if (old.type == pbf_wire_type::length_delimited) {
      writer.add_string(old.number, as_message(std::string(old.content)));
    } else if (old.type == pbf_wire_type::varint) {
      writer.add_int64(old.number, integer());
    } else {
      writer.add_float(old.number, real());
    }
    return message.replace(static_cast<std::size_t>(old.whole.data() - message.data()), old.whole.size(),
                           changed);
  }

  // It changes one array, mostly the nodes, and writes the header and the checksum anew.
  std::string as_container(const std::string& file) try {
    std::map<std::string, native::array> arrays = native::open_container(file);
    arrays.erase("checksum");
    if (arrays.empty() || one_in(10)) return as_text(file);
    auto chosen = arrays.find("nodes");
    if (chosen == arrays.end() || one_in(4))
      chosen = std::next(arrays.begin(), static_cast<std::ptrdiff_t>(below(arrays.size())));
    native::array& array = chosen->second;
    const bool is_text = array.description.type == data_types::u8;
    const std::string bytes =
        is_text ? any(syntax::text, std::string(array.bytes)) : as_elements(std::string(array.bytes));
    array = is_text ? native::array_of(bytes) : native::array{array.description, bytes};

    const native::container whole({arrays.begin(), arrays.end()});
    std::string result;
    for (const std::string_view piece : whole.pieces()) result += piece;
    return result;
  } catch (const error&) {
    return as_text(file);
  }

  std::minstd_rand dice_;
};

}  // namespace

std::string mutated(syntax kind, std::string input, unsigned seed) {
  return mutator(seed).any(kind, std::move(input));
}

}  // namespace clinfer::test::fuzz

#include "support.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cmath>
#include <concepts>
#include <limits>
#include <memory>
#include <string>
#include <system_error>

#include "import/replace_file.hpp"
#include "progress.hpp"

namespace clinfer::cli {
namespace {

using detail::with_element_type;

template <class Element>
std::optional<Element> narrowed(double number) {
  if constexpr (std::integral<Element>) {
    using limits = std::numeric_limits<Element>;
    const bool fits = number >= limits::min() && number < static_cast<double>(limits::max()) + 1;
    return fits ? std::optional(static_cast<Element>(number)) : std::nullopt;
  } else if constexpr (std::same_as<Element, double>) {
    return number;
  } else {
    const Element element(static_cast<float>(number));
    const bool overflows = std::isfinite(number) && !std::isfinite(static_cast<float>(element));
    return overflows ? std::nullopt : std::optional(element);
  }
}

}  // namespace

bool print(std::FILE* stream, std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, ' ');
  return std::fputs(safe.c_str(), stream) >= 0 && std::fflush(stream) == 0;
}

void notify(std::string_view message) {
  clear_progress();
  print(stderr, fmt::format("clinfer: {}\n", message));
}

std::string read_bytes(const std::filesystem::path& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  while (stream && std::feof(stream.get()) == 0 && std::ferror(stream.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), stream.get()));
    if (bytes.size() > INT_MAX) reject("the file is larger than 2 GiB");
  }
  if (!stream || std::ferror(stream.get()) != 0) {
    reject("cannot read the file: {}", std::generic_category().message(errno));
  }
  return bytes;
}

void write_file(const std::filesystem::path& file, std::string_view bytes) try {
  write_output(file, {&bytes, 1});
} catch (const invalid_input& problem) {
  reject("{}: {}", file.string(), problem.what());
}

std::string extension_of(const std::filesystem::path& file) {
  std::string extension = file.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

std::optional<std::vector<std::int64_t>> parse_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const auto parsed = std::from_chars(at, end, sizes.emplace_back());
    if (parsed.ec != std::errc{} || sizes.back() < 0) return std::nullopt;
    at = parsed.ptr;
    if (at == end) return sizes;
    if (*at != 'x') return std::nullopt;
  }
}

std::vector<double> to_numbers(const memory& values, std::size_t limit) {
  std::vector<double> numbers(std::min(static_cast<std::size_t>(values.count()), limit));
  with_element_type(values.get_layout().data_type, [&]<class Element>(Element) {
    const auto elements = values.pointer<const Element>();
    std::copy_n(elements.begin(), numbers.size(), numbers.begin());
  });
  return numbers;
}

memory from_numbers(const layout& description, std::span<const double> numbers) {
  memory values = memory::allocate(description);
  with_element_type(description.data_type, [&]<class Element>(Element) {
    const auto elements = values.pointer<Element>();
    std::ranges::transform(numbers, elements.begin(), [&](double number) {
      const std::optional<Element> element = narrowed<Element>(number);
      if (!element)
        reject("the value {} does not fit {}", number, data_type_traits::name(description.data_type));
      return *element;
    });
  });
  return values;
}

}  // namespace clinfer::cli

// Reading files that nobody vouches for.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace clinfer {

// A regular file's bytes, read as they are touched. Errors give the cause; the caller adds the file's name.
class mapped_file {
 public:
  explicit mapped_file(const std::filesystem::path& path);
  // Stands for a file whose bytes the caller keeps.
  static mapped_file borrow(std::string_view bytes);

  std::string_view bytes() const { return {mapping_.get(), size_}; }
  // Gives back the memory behind a part that has been copied, so that loading holds the weights only once.
  // The part stays readable.
  void evict(std::string_view part) const;
  // Throws `invalid_input`, with the file's name, if it has been written to since it was opened. To delete it
  // or to put another in its place changes nothing.
  void require_unchanged() const;

 private:
  struct origin;

  mapped_file() = default;

  std::shared_ptr<const origin> origin_;
  std::shared_ptr<char> mapping_;
  std::size_t size_ = 0;
};

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Throws `invalid_input`, with the first byte that is wrong. `what` is as in "a name".
void require_utf8(std::string_view text, std::string_view what);

// Of ASCII letters, whatever the locale.
std::string upper_case(std::string text);
std::string lower_case_extension(const std::filesystem::path& file);

// A file that belongs to a model. It must lie in the model's folder or below it, once links are followed. If
// the model is itself a link, as in a cache of downloads, it may also lie right beside its target.
std::filesystem::path locate_beside(const std::filesystem::path& model, std::string_view name);

// Throws `invalid_input` if the file is empty, or is recognisably something else than `expected`.
void reject_foreign(std::string_view bytes, std::string_view expected);

}  // namespace clinfer

#include "import/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "core/descriptor.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "core/limits.hpp"

namespace clinfer {
namespace {

namespace fs = std::filesystem;

struct signature {
  std::string_view start;
  std::string_view kind;
};

// What people hold when they believe that they hold a model or a tensor.
constexpr auto signatures = std::to_array<signature>({
    {"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the real file)"},
    {"PK\x03\x04", "a ZIP archive (such as a PyTorch checkpoint or an .npz)"},
    {"\x1f\x8b", "a gzip archive"},
    {"\x80\x02", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x89HDF", "an HDF5 file"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x93NUMPY", "a NumPy array"},
    {"GGUF", "a GGUF model"},
    {"<", "an HTML or XML page"},
    {"{", "JSON text"},
});

[[noreturn]] void fail_to_read(int code) {
  fail("cannot read the file: {}", std::generic_category().message(code));
}

std::shared_ptr<char> map_or_fail(std::size_t size, int protection, int flags, int file) {
  void* start = mmap(nullptr, size, protection, flags, file, 0);
  const int code = errno;
  if (start == MAP_FAILED && code == ENOMEM) fail_for_host_memory("read the file");
  if (start == MAP_FAILED) fail_to_read(code);
  return {static_cast<char*>(start), [size](char* mapping) { munmap(mapping, size); }};
}

// Descriptors are handed out from the lowest on. Most must be left to the application.
bool takes_scarce_descriptor(const descriptor& file) {
  return file.get() >= sysconf(_SC_OPEN_MAX) / 4;
}

bool is_inside(const fs::path& folder, const fs::path& file) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// Moves the letters from the alphabet that starts with `from` to the one that starts with `to`.
std::string recased(std::string text, char from, char to) {
  for (char& letter : text) {
    if (letter >= from && letter <= from + ('z' - 'a')) letter = static_cast<char>(letter - from + to);
  }
  return text;
}

}  // namespace

void require_utf8(std::string_view text, std::string_view what) {
  const auto valid = static_cast<std::size_t>(utf8::find_invalid(text.begin(), text.end()) - text.begin());
  if (valid == text.size()) return;
  fail("{} is not UTF-8 text: it has the byte {:#04x} after \"{:.80}\"", what,
       static_cast<unsigned char>(text[valid]), text.substr(0, valid));
}

std::string upper_case(std::string text) {
  return recased(std::move(text), 'a', 'A');
}

std::string lower_case_extension(const fs::path& file) {
  return recased(file.extension().string(), 'A', 'a');
}

struct mapped_file::origin {
  fs::path name;
  descriptor file;  // Closed if the bytes are a copy.
  struct stat status;
};

mapped_file::mapped_file(const std::filesystem::path& path) {
  // This fails for all but regular files, so that opening cannot block on a pipe.
  std::error_code problem;
  size_ = std::filesystem::file_size(path, problem);
  if (problem) fail_to_read(problem.value());
  if (size_ == 0) return;

  descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || fstat(file.get(), &status) != 0) fail_to_read(errno);
  mapping_ = map_or_fail(size_, PROT_READ, MAP_PRIVATE, file.get());
  // A model may have thousands of files. One that cannot be watched for changes must not be read later.
  if (size_ < limits::large_model_bytes && takes_scarce_descriptor(file)) {
    const std::shared_ptr<char> copy =
        map_or_fail(size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    std::ranges::copy(bytes(), copy.get());
    mapping_ = copy;
    file = descriptor();
  }
  origin_ = std::make_shared<const origin>(origin{fs::absolute(path, problem), std::move(file), status});
}

mapped_file mapped_file::borrow(std::string_view bytes) {
  mapped_file result;
  result.origin_ = std::make_shared<const origin>();
  // Nothing writes through this pointer, and it has no owner.
  result.mapping_ = {std::shared_ptr<void>(), const_cast<char*>(bytes.data())};
  result.size_ = bytes.size();
  return result;
}

void mapped_file::require_unchanged() const {
  const auto& [name, file, before] = *origin_;
  struct stat now{};
  if (!file.is_open() || fstat(file.get(), &now) != 0) return;
  require(
      now.st_size == before.st_size && now.st_mtim.tv_sec == before.st_mtim.tv_sec &&
          now.st_mtim.tv_nsec == before.st_mtim.tv_nsec,
      "{} has changed since the model was loaded from it, and its weights were yet to be read; load it again",
      name.string());
}

void mapped_file::evict(std::string_view part) const {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (part.size() < page || !origin_->file.is_open()) return;
  const auto offset = static_cast<std::size_t>(part.data() - mapping_.get());
  madvise(mapping_.get() + (offset - offset % page), offset % page + part.size(), MADV_DONTNEED);
}

fs::path locate_beside(const fs::path& model, std::string_view name) try {
  if (name.size() >= PATH_MAX) fail_to_read(ENAMETOOLONG);
  const fs::path relative = fs::path(name).lexically_normal();
  require(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
              name.find('\0') == std::string_view::npos,
          "it must lie inside the model's folder");

  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  const fs::path target_folder = fs::canonical(model).parent_path();
  const bool only_beside_target = !fs::exists(folder / relative) && fs::exists(target_folder / relative);
  fs::path file = fs::canonical((only_beside_target ? target_folder : folder) / relative);
  require(is_inside(folder, file) || file.parent_path() == target_folder,
          "a link leads out of the model's folder");
  return file;
} catch (const fs::filesystem_error& problem) {
  fail_to_read(problem.code().value());
}

void reject_foreign(std::string_view bytes, std::string_view expected) {
  require(!bytes.empty(), "the file is empty; expected {}", expected);
  for (const auto& [start, kind] : signatures) {
    require(kind == expected || !bytes.starts_with(start), "the file is {}, not {}", kind, expected);
  }
}

}  // namespace clinfer

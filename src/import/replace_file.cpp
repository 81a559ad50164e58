#include "import/replace_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include "core/descriptor.hpp"
#include "core/errors.hpp"

namespace clinfer {
namespace {

namespace fs = std::filesystem;

void check_call(bool succeeded) {
  if (!succeeded) fail("cannot write the file: {}", std::generic_category().message(errno));
}

fs::path resolved(const fs::path& file) {
  std::error_code problem;
  fs::path target = fs::absolute(file, problem);
  // `weakly_canonical` would stop at a link to a file that does not exist yet.
  constexpr int most_links = 40;
  std::error_code absent;
  for (int count = 0; count < most_links && !problem && fs::is_symlink(target, absent); ++count) {
    target = target.parent_path() / fs::read_symlink(target, problem);
  }
  if (!problem) target = fs::weakly_canonical(target, problem);
  require(!problem, "cannot write the file: {}", problem.message());
  return target;
}

descriptor open_folder_of(const fs::path& file) {
  descriptor folder(open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  check_call(folder.is_open());
  return folder;
}

void write_all(const descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    check_call(written >= 0 || errno == EINTR);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

}  // namespace

void replace_file(const fs::path& file, std::span<const std::string_view> pieces) {
  const fs::path target = resolved(file);
  std::error_code ignored;
  const fs::file_status old = fs::status(target, ignored);
  require(!exists(old) || is_regular_file(old), "cannot write the file: something else has its name");

  const fs::path temporary = target.parent_path() / fmt::format(".clinfer-{:x}.part", std::random_device()());
  const descriptor part(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  check_call(part.is_open());
  try {
    if (exists(old)) fs::permissions(temporary, old.permissions(), ignored);
    for (const std::string_view piece : pieces) write_all(part, piece);
    // Or else a power cut could leave the new name on blocks that were never written.
    check_call(fsync(part.get()) == 0);
    check_call(rename(temporary.c_str(), target.c_str()) == 0);
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
}

void write_output(const fs::path& file, std::span<const std::string_view> pieces) {
  std::error_code ignored;
  if (!fs::is_other(file, ignored)) {
    check_call(access(file.c_str(), W_OK) == 0 || errno == ENOENT);
    replace_file(file, pieces);
    return;
  }
  const descriptor stream(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  check_call(stream.is_open());
  for (const std::string_view piece : pieces) write_all(stream, piece);
}

// The lock is on the folder, because the file is another one after each update.
void update_file(const fs::path& file, const std::function<std::string()>& contents) {
  const descriptor folder = open_folder_of(resolved(file));
  while (flock(folder.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  const std::string text = contents();
  replace_file(file, std::array<std::string_view, 1>{text});
}

}  // namespace clinfer

#include "simulator/programs.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "simulator/work_group.hpp"

namespace simulator {
namespace {

namespace fs = std::filesystem;

const fs::path twins = fs::path(CLINFER_SOURCE) / "tests/simulator";

std::string contents_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

void replace_dialect(std::string& text, const char* file, const std::string& twin) {
  const std::string real = contents_of(fs::path(CLINFER_SOURCE) / "kernels_cl/dialect" / file);
  if (const std::size_t place = text.find(real); place != std::string::npos)
    text.replace(place, real.size(), twin);
}

std::string for_the_host(const std::string& source) {
  std::string text = contents_of(twins / "built_ins.inc") + source;
  replace_dialect(text, "ptx.cl", contents_of(twins / "ptx_twins.inc"));
  replace_dialect(text, "ptx_matrix.cl", "");
  // The wrappers go before each kernel, and so within the same #if.
  for (const std::string_view mark : {"KERNEL void ", "extern \"C\" __global__ void "}) {
    for (std::size_t place = text.rfind(mark); place != std::string::npos;
         place = text.rfind(mark, place - 1)) {
      const std::string head = text.substr(place, text.find(')', place) + 1 - place);
      text.insert(place, fmt::format(R"({0};
          extern "C" void call_{1}(const unsigned long* words) {{ call(&{1}, words); }}
          extern "C" const char* sizes_of_{1}() {{ return sizes_of(&{1}); }})",
                                     head, head.substr(mark.size(), head.find('(') - mark.size())));
    }
  }
  return text;
}

std::string own_file() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&barrier), &info);
  return fs::canonical(info.dli_fname);
}

}  // namespace

// Built kernels are kept in the build folder, beside their sources.
bool program::build() {
  const std::string host_text = for_the_host(text);
  const std::string stem =
      fmt::format("{}/{:016x}", CLINFER_SIMULATED_KERNELS, std::hash<std::string>()(own_file() + host_text));
  if (!fs::exists(stem + ".so")) {
    const std::string own = fmt::format("{}.{}", stem, gettid());
    fs::create_directories(CLINFER_SIMULATED_KERNELS);
    std::ofstream(stem + ".cu") << text;
    std::ofstream(own + ".cpp") << host_text;
    // The sanitizer stands in for the GPU's refusal of a misaligned vector.
    const std::string command = fmt::format(
        "g++ -std=c++20 -O1 -march=native -w -fno-strict-aliasing -fwrapv -fsanitize=alignment "
        "-fsanitize-undefined-trap-on-error -fno-gnu-unique -shared -fPIC -I'{0}' '{1}.cpp' '{2}' -o "
        "'{1}.so' 2>'{1}.log'",
        twins.string(), own, own_file());
    const bool is_built = std::system(command.c_str()) == 0;
    log = contents_of(own + ".log");
    fs::remove(own + ".log");
    fs::remove(own + ".cpp");
    if (!is_built) return false;
    fs::rename(own + ".so", stem + ".so");
  }
  // Like a real one, the image tells its own size.
  const std::string library = contents_of(stem + ".so");
  image = fmt::format("{:15} {}", library.size(), library);
  return true;
}

kernel_module::kernel_module(const void* image) : file_(memfd_create("kernel", MFD_CLOEXEC)) {
  const auto* const bytes = static_cast<const char*>(image);
  const long size = std::atol(bytes);
  insist(write(file_, bytes + 16, size) == size, "an image cannot be copied");
  library_ = dlopen(fmt::format("/proc/self/fd/{}", file_).c_str(), RTLD_NOW | RTLD_LOCAL);
}

kernel_module::~kernel_module() {
  if (library_ != nullptr) dlclose(library_);
  close(file_);
}

bool kernel_module::select(const std::string& entry) {
  if (library_ == nullptr) return false;
  call_ = reinterpret_cast<decltype(call_)>(dlsym(library_, ("call_" + entry).c_str()));
  sizes_ = reinterpret_cast<decltype(sizes_)>(dlsym(library_, ("sizes_of_" + entry).c_str()));
  return call_ != nullptr;
}

std::vector<std::uint64_t> kernel_module::copy_arguments(void** parameters) const {
  std::vector<std::uint64_t> words;
  for (const char size : std::string_view(sizes_())) std::memcpy(&words.emplace_back(), *parameters++, size);
  return words;
}

void kernel_module::run(triple groups, int group_size, unsigned local_bytes,
                        const std::vector<std::uint64_t>& words) const {
  constexpr unsigned guard_bytes = 1024;
  char* const local = static_cast<char*>(dlsym(library_, "scratch"));
  for (unsigned number = 0; number < groups.x * groups.y * groups.z; ++number) {
    std::fill_n(local, local_bytes + guard_bytes, '\xff');
    run_work_group({number % groups.x, number / groups.x % groups.y, number / groups.x / groups.y}, groups,
                   group_size, [&] { call_(words.data()); });
    insist(std::count(local + local_bytes, local + local_bytes + guard_bytes, '\xff') == guard_bytes,
           "a kernel wrote past its local memory");
  }
}

}  // namespace simulator

// No command loses a file, whether one that it reads or one that it fails to replace.
#include <sys/resource.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/draw.hpp"
#include "cli/support.hpp"
#include "clinfer/saved_model.hpp"
#include "import/darknet_writer.hpp"
#include "import/helpers.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

class Overwriting : public testing::Test {
 protected:
  Overwriting() {
    given.model = folder.write("net.onnx", model{.inputs = {value("x", f32, {1})},
                                                 .nodes = {node("Neg", {"x"}, {"y"})},
                                                 .outputs = {value("y", f32)}}
                                               .bytes());
  }

  void expect_spared(cli::report (*command)(const cli::options&), const std::filesystem::path& input) const {
    const std::string before = cli::read_bytes(input);
    EXPECT_THAT(message_of<invalid_input>([&] { command(given); }),
                testing::HasSubstr("would overwrite " + input.string()));
    EXPECT_EQ(cli::read_bytes(input), before);
  }

  scratch_folder folder;
  cli::options given;
};

TEST_F(Overwriting, TheModelIsRefusedUnderAnyName) {
  std::filesystem::create_symlink("net.onnx", folder / "soft");
  std::filesystem::create_hard_link(given.model, folder / "hard");
  for (const char* name : {"net.onnx", "new/../net.onnx", "soft", "hard"}) {
    given.dot_file = given.trace_file = given.result_file = folder / name;
    for (const auto command : {cli::inspect, cli::bench, cli::tune}) expect_spared(command, given.model);
  }
  save(folder / "net.clinfer", load(given.model));
  given.model = given.result_file = folder / "net.clinfer";
  expect_spared(cli::compile, given.model);
}

TEST_F(Overwriting, ExternalDataIsRefused) {
  folder.write("net.onnx", model{.initializers = {external_tensor("y", {1}, "data")}}.bytes());
  given.dot_file = std::filesystem::canonical(folder.write("data", "1234"));
  expect_spared(cli::inspect, given.dot_file);
}

TEST_F(Overwriting, AnInputTensorIsRefused) {
  save_tensor(folder / "y.npy", cli::from_numbers({data_types::f32, {1}}, std::vector{1.0}));
  given.inputs = {"x=" + (folder / "y.npy").string()};
  given.output.place = folder / "";
  expect_spared(cli::run, folder / "y.npy");
  expect_spared(cli::bench, folder / "y.npy");
}

TEST_F(Overwriting, ADetectorsImageAndWeightsAreRefused) {
  given.model = folder.write("net.cfg", darknet::pixel_detector);
  given.dot_file = folder.write("net.weights", darknet::pixel_detector_weights());
  expect_spared(cli::inspect, given.dot_file);
  given.picture = given.drawing = folder / "in.png";
  cli::save_png(given.picture, {1, 1, {1, 2, 3}});
  expect_spared(cli::detect, given.picture);
}

// While it lives, writing fails after a file's first bytes, as on a full disk.
class size_limit {
 public:
  size_limit() {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit small{16, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  size_limit(const size_limit&) = delete;
  size_limit& operator=(const size_limit&) = delete;
  ~size_limit() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit usual_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

void expect_whole_or_nothing(void (*write)(const std::filesystem::path&)) {
  const scratch_folder folder;
  const std::filesystem::path old = folder.write("old", "kept");
  for (const std::filesystem::path& file : {old, folder / "new"}) {
    const std::string message = message_of<invalid_input>([&] {
      const size_limit limit;
      write(file);
    });
    EXPECT_EQ(message, file.string() + ": cannot write the file: File too large");
  }
  EXPECT_EQ(cli::read_bytes(old), "kept");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder / "")), 1);
}

TEST(Writing, ReplacesAFileWholeOrNotAtAll) {
  expect_whole_or_nothing([](const auto& file) { cli::write_file(file, std::string(99, 'a')); });
  expect_whole_or_nothing([](const auto& file) { cli::save_png(file, {1, 1, {1, 2, 3}}); });
  expect_whole_or_nothing(
      [](const auto& file) { save_tensor(file, memory::allocate({data_types::f32, {9}})); });
}

TEST(Writing, GoesThroughLinksAndIntoDevices) {
  const scratch_folder folder;
  std::filesystem::create_symlink("later", folder / "link");
  cli::write_file(folder / "link", "text");
  EXPECT_EQ(cli::read_bytes(folder / "later"), "text");
  EXPECT_THAT(message_of<invalid_input>([] { cli::write_file("/dev/full", "text"); }),
              testing::HasSubstr("No space left"));
}

}  // namespace
}  // namespace clinfer::test::onnx

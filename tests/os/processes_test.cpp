#include <gmock/gmock.h>

#include <future>

#include "clinfer/error.hpp"
#include "os/child_process.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/paths.hpp"
#include "os/process.hpp"
#include "os/shared_library.hpp"
#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::os {
namespace {

std::string beside_tests(const std::string& name) {
  return text_of(real_path(path_of(own_program())).replace_filename(name));
}

std::string child_program() {
  return beside_tests(program_file("os_child"));
}

TEST(ChildProcess, GetsItsArgumentsUnchanged) {
  const std::vector<std::string> words{"plain",   "",         "two words", R"(a"b)",
                                       R"(c\"d)", R"(e\\f\)", "größe 模型"};
  std::vector command{child_program()};
  command.insert(command.end(), words.begin(), words.end());
  const child_process child(command);
  for (const std::string& word : words) EXPECT_EQ(child.link().receive(), word);
}

TEST(ChildProcess, PassesMessagesOfAnyBytesAndLength) {
  const child_process child({child_program()}, child_process::errors::hidden);
  for (const std::size_t length : {0, 1, 3'000'000}) {
    std::string message(length, '\0');
    for (unsigned count = 0; char& byte : message) byte = static_cast<char>(count++ % 251);
    child.link().send(message);
    EXPECT_TRUE(child.link().receive() == message) << length;
  }
}

TEST(ChildProcess, TellsHowItEnded) {
  child_process child({child_program()});
  child.link().send("exit");
  EXPECT_THROW(child.link().receive(), lost_contact);
  EXPECT_EQ(child.stop(), "exit status 7");
  EXPECT_THROW(child.link().send("more"), lost_contact);
}

TEST(ChildProcess, AWaitCanBeGivenUp) {
  child_process child({child_program()});
  child.link().send("hang");
  const auto give_up = [] { throw cancelled("enough"); };
  EXPECT_THROW(child.link().receive(give_up), cancelled);
  EXPECT_THROW(child.link().send(std::string(5'000'000, 'x'), give_up), cancelled);
  EXPECT_EQ(child.stop(), "Killed");
}

TEST(ChildProcess, NeedsAProgram) {
  EXPECT_THROW(child_process({beside_tests("missing")}), invalid_input);
}

TEST(SharedLibrary, LoadsFromAFolderOfAnyName) {
  const std::filesystem::path folder = path_of(beside_tests("os_module ")) += u8"模型";
  create_directory(folder);
  const std::filesystem::path file = folder / MODULE_FILE;
  remove(file);
  copy_file(path_of(beside_tests(MODULE_FILE)), file);

  EXPECT_FALSE(shared_library::already_loaded(text_of(file)));
  const shared_library library = shared_library::load(text_of(file)).value();
  EXPECT_TRUE(shared_library::already_loaded(text_of(file)));
  int (*doubled)(int) = nullptr;
  library.find(doubled, "doubled");
  EXPECT_EQ(doubled(21), 42);
  EXPECT_THROW(library.find(doubled, "tripled"), device_error);
  // `already_loaded` has counted as a load too.
  library.unload();
  library.unload();
  EXPECT_FALSE(shared_library::already_loaded(text_of(file)));
}

TEST(SharedLibrary, MayBeAbsent) {
  EXPECT_FALSE(shared_library::load(""));
  EXPECT_FALSE(shared_library::load("no-such-driver"));
  EXPECT_NO_THROW(shared_library::require_absent("no-such-driver"));
}

TEST(Environment, HoldsUtf8AndNamesTheCaches) {
  const test::scratch_folder folder;
  const std::string name = text_of(folder.path()) + "größe 模型";
  {
    const test::scoped_variable chosen("XDG_CACHE_HOME", name);
    EXPECT_EQ(environment("XDG_CACHE_HOME"), name);
    EXPECT_EQ(cache_home(), path_of(name));
  }
  const test::scoped_variable none("XDG_CACHE_HOME", std::nullopt);
  EXPECT_EQ(find_variable("XDG_CACHE_HOME"), std::nullopt);
  EXPECT_NE(cache_home(), path_of(name));
}

TEST(Machine, ConfinesOneThreadAndRefusesTooMuchMemory) {
  const std::vector<int> all = cores_of_thread();
  ASSERT_EQ(all.size(), host_cores());
  auto confined = std::async(std::launch::async, [&] {
    confine_thread({&all.back(), 1});
    return cores_of_thread();
  });
  EXPECT_THAT(confined.get(), testing::ElementsAre(all.back()));
  EXPECT_EQ(cores_of_thread(), all);
  EXPECT_TRUE(host_has_room(1U << 20U));
  EXPECT_FALSE(host_has_room(std::size_t{1} << 60U));
}

}  // namespace
}  // namespace clinfer::os

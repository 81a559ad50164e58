// The real program, as another user would run it, and where disk or memory is short.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <thread>

#include "clinfer/clinfer.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test::surroundings {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct ending {
  int status;  // -1 after a signal.
  std::string text;
};

// Works in a folder with net.clinfer, which gives -x for any length, and the home folder "home".
class Surroundings : public testing::Test {
 protected:
  Surroundings() {
    topology net;
    net.add("y", activation{activation_func::negative}, {net.input("x", {data_types::f32, {"length"}})});
    save(folder / "net.clinfer", net);
    fs::create_directory(folder / "home");
  }

  ending shell(const std::string& commands, const std::string& launcher = "") {
    const fs::path script = folder.write(
        "script", fmt::format("set -e; cd '{}'; PATH='{}':$PATH\n"
                              "unset XDG_CACHE_HOME XDG_STATE_HOME CLINFER_CACHE POCL_CACHE_DIR\n"
                              "export HOME=$PWD/home TMPDIR=$PWD\n{}\n",
                              folder.path().string(), fs::canonical("/proc/self/exe").parent_path().string(),
                              commands));
    const int result = std::system(
        fmt::format("timeout 300 {0} bash '{1}' >'{1}.log' 2>&1", launcher, script.string()).c_str());
    return {WIFEXITED(result) ? WEXITSTATUS(result) : -1, contents_of(folder / "script.log")};
  }

  std::string success(const std::string& commands, const std::string& launcher = "") {
    const ending result = shell(commands, launcher);
    EXPECT_EQ(result.status, 0) << commands << "\n" << result.text;
    return result.text;
  }

  void expect_end(int status, const std::string& commands, const std::string& cause,
                  const std::string& launcher = "") {
    const ending result = shell(commands, launcher);
    EXPECT_EQ(result.status, status) << commands;
    EXPECT_THAT(result.text, HasSubstr(cause));
  }

  scratch_folder folder;
};

TEST_F(Surroundings, AnotherUsersKernelsAreBuiltAgainUnlessTrusted) {
  success("clinfer compile net.clinfer --shape 4 -o built.clinfer");
  const std::string bench = "clinfer bench built.clinfer --no-cache --runs 1 --json";
  const auto builds_none = HasSubstr(R"("kernels_built": 0,)");
  const auto has_note = HasSubstr("the kernels are built again, as nothing shows that this user saved");
  EXPECT_THAT(success(bench), AllOf(builds_none, Not(has_note)));
  EXPECT_THAT(success("XDG_STATE_HOME=$PWD/other " + bench),
              AllOf(HasSubstr(R"("kernels_cached": 0,)"), has_note));
  EXPECT_THAT(success("XDG_STATE_HOME=$PWD/other " + bench + " --trusted"),
              AllOf(builds_none, Not(has_note)));
  expect_end(2, bench + " --trusted --untrusted", "excludes");
}

TEST_F(Surroundings, AnotherUsersCustomKernelIsRefused) {
  topology own;
  own.add("mine", custom{}, {own.input("x", {data_types::f32, {1}})});
  save(folder / "own.clinfer", own);
  expect_end(2, "clinfer inspect own.clinfer", "pass --trusted");
}

TEST_F(Surroundings, AnOpenCacheFolderOfClinfersOwnIsClosed) {
  success("mkdir -p -m 775 home/.cache/clinfer; clinfer devices");
  EXPECT_EQ(fs::status(folder / "home/.cache/clinfer").permissions(), fs::perms::owner_all);
}

class OnPocl : public Surroundings {
 protected:
  void SetUp() override {
    const device_info info = engine().get_info();
    if (!info.name.starts_with("pthread-") && !info.name.starts_with("cpu-"))
      GTEST_SKIP() << "the device is not PoCL's";
  }

  const std::string bench = "clinfer bench net.clinfer --shape 4 --runs 1";
};

// Whether the text is among the bits, in fields of this width.
bool has_fields(const std::string& bytes, const std::string& text, int width) {
  const auto bits_of = [](const std::string& letters, int count) {
    std::string bits;
    for (const char letter : letters) {
      for (int bit = 0; bit < count; ++bit) bits += (letter >> bit & 1) != 0 ? '1' : '0';
    }
    return bits;
  };
  return bits_of(bytes, 8).find(bits_of(text, width)) != std::string::npos;
}

TEST_F(OnPocl, ACompiledFileDoesNotNameTheHomeFolder) {
  for (const std::string user : {"margaret", "margarète"}) {
    success(fmt::format("HOME=$PWD/{} clinfer compile net.clinfer --shape 4 -o built.clinfer", user));
    const std::string file = contents_of(folder / "built.clinfer");
    EXPECT_FALSE(has_fields(file, user, 7));
    EXPECT_FALSE(has_fields(file, user, 8));
  }
  // With an empty cache, PoCL has to work from the changed binary.
  EXPECT_THAT(success("clinfer bench built.clinfer --trusted --runs 1 --json"),
              HasSubstr(R"("kernels_built": 0,)"));
}

TEST_F(OnPocl, AHomeFolderThatCannotBeMadeIsNoObstacle) {
  success("HOME=$PWD/net.clinfer/home CLINFER_CACHE=$PWD/cache " + bench);
  EXPECT_FALSE(fs::is_empty(folder / "cache/pocl"));
  success("HOME=/proc " + bench + " --cache $PWD/cache");
  EXPECT_THAT(success("HOME=/proc clinfer devices"), HasSubstr("opencl:0"));
}

TEST_F(OnPocl, WithoutAHomeFolderItSharesNoCodeWithOtherUsers) {
  success("unset HOME; mkdir -m 1777 shared; TMPDIR=$PWD/shared " + bench);
  const fs::path own = *fs::directory_iterator(folder / "shared");
  EXPECT_EQ(fs::status(own).permissions(), fs::perms::owner_all);
  EXPECT_FALSE(fs::is_empty(own / "pocl"));
}

TEST_F(OnPocl, AChosenFolderThatIsOfNoUseIsNamed) {
  expect_end(4, "POCL_CACHE_DIR=$PWD/net.clinfer/pocl " + bench, "net.clinfer/pocl: Not a directory");
}

TEST_F(OnPocl, AFullOrReadOnlyHomeFolderIsNoObstacle) {
  const std::string apart = "unshare --map-root-user --mount";
  if (shell("mount -t tmpfs none home", apart).status != 0) GTEST_SKIP() << "this user may not mount";
  for (const char* options : {"size=16k", "ro", "noexec"})
    success(fmt::format("mount -t tmpfs -o {} none home; {}", options, bench), apart);
  expect_end(4, "mount -t tmpfs -o size=16k none home; POCL_CACHE_DIR=$HOME " + bench,
             "its disk has less than 8 MiB free", apart);
}

TEST_F(OnPocl, TooLittleMemoryIsNamed) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs terabytes of addresses";
#endif
  const auto within = [](unsigned mebibytes, const std::string& command) {
    return fmt::format("ulimit -v {}; {}", mebibytes << 10U, command);
  };
  const std::string cause = "the host has too little memory";
  expect_end(4, within(200, bench), cause);
  // Which of these is too little to start the driver, or to compile, depends on the machine.
  for (const unsigned mebibytes : {400, 600, 700, 800, 900}) {
    const ending result = shell("rm -rf home; " + within(mebibytes, bench));
    EXPECT_TRUE(result.status == 0 || (result.status == 4 && result.text.find(cause) != std::string::npos))
        << mebibytes << " MiB: " << result.status << ", " << result.text;
  }

  // The input is small, but not the result.
  topology net;
  net.add("y", eltwise{eltwise_mode::sum},
          {net.input("a", {data_types::f32, {1 << 15, 1}}), net.input("b", {data_types::f32, {1, 1 << 14}})});
  save(folder / "large.clinfer", net);
  const std::string two_threads = "POCL_MAX_PTHREAD_COUNT=2 POCL_CPU_MAX_CU_COUNT=2 ";
  if (std::thread::hardware_concurrency() > 32) GTEST_SKIP() << "so many cores need more than 2 GiB to start";
  success(within(2048, two_threads + bench));
  expect_end(4, within(2048, two_threads + "clinfer bench large.clinfer --runs 1"), cause);
}

}  // namespace
}  // namespace clinfer::test::surroundings

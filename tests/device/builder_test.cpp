// The pool's side, against scripts that stand in for clinfer-builder.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <chrono>

#include <future>
#include <thread>

#include "device/builder_pool.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer {
namespace {

class BuilderPool : public testing::Test {
 protected:
  // The script can call `take` to read a request, and `give` to answer it. It notes each start.
  std::shared_ptr<builder_pool> pool_of(const std::string& script) const {
    const std::filesystem::path program = folder_.write("builder", R"sh(#!/bin/sh
echo started >> "$0.log"
take() { test "$(head -c 18 <&3 | wc -c)" = 18; }
give() { printf '\2\0\0\0\0\0\0\0ok' >&3; }
)sh" + script);
    permissions(program, std::filesystem::perms::owner_all);
    return std::make_shared<builder_pool>(program, backend::builder_recipe{{}, 1, true}, 2);
  }

  std::ptrdiff_t starts() const {
    return std::ranges::count(test::contents_of(folder_ / "builder.log"), '\n');
  }

  static bool has_child() {
    siginfo_t state{};
    return waitid(P_ALL, 0, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
  }

  void TearDown() override { EXPECT_FALSE(has_child()); }

  const kernel_source source_{"a", "b"};
  test::scratch_folder folder_;
};

TEST_F(BuilderPool, KeepsNoMoreBuildersThanItMay) {
  const auto pool = pool_of("while take; do give; done");
  std::vector<std::future<std::optional<std::string>>> answers(8);
  for (auto& answer : answers)
    answer = std::async(std::launch::async, [&] { return pool->build(source_, {}); });
  for (auto& answer : answers) EXPECT_EQ(answer.get(), "ok");
  EXPECT_LE(starts(), 2);
}

TEST_F(BuilderPool, ReplacesOneThatHasEnded) {
  const auto pool = pool_of("take; give");
  EXPECT_EQ(pool->build(source_, {}), "ok");
  EXPECT_EQ(pool->build(source_, {}), "ok");
  EXPECT_EQ(starts(), 2);
}

TEST_F(BuilderPool, LeavesNoProcessOnceItHasRested) {
  const auto pool = pool_of("while take; do give; done");
  EXPECT_EQ(pool->build(source_, {}), "ok");
  pool->rest();
  for (int naps = 0; naps < 600 && has_child(); ++naps)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_FALSE(has_child());
}

TEST_F(BuilderPool, GivesUpOnAProgramThatNeverAnswers) {
  const auto pool = pool_of("exit 1");
  EXPECT_EQ(pool->build(source_, {}), std::nullopt);
  EXPECT_EQ(pool->build(source_, {}), std::nullopt);
  EXPECT_EQ(pool->size(), 0U);
  EXPECT_EQ(starts(), 1);
  EXPECT_EQ(builder_pool(folder_ / "missing", {{}, 1}, 2).size(), 0U);
}

TEST_F(BuilderPool, ACancelledBuildEndsItsProcess) {
  const auto pool = pool_of("sleep 1000");
  std::stop_source stop;
  auto answer = std::async(std::launch::async, [&] { return pool->build(source_, stop.get_token()); });
  while (starts() == 0) std::this_thread::yield();
  stop.request_stop();
  EXPECT_THROW(answer.get(), cancelled);
  EXPECT_EQ(pool->size(), 2U);
}

}  // namespace
}  // namespace clinfer

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "core/errors.hpp"
#include "core/throws.hpp"
#include "device/disk_cache.hpp"
#include "device/kernel_cache.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t block = 4096;

std::string key(int number) {
  return digest_of({std::to_string(number)});
}

template <class Work>
void on_four_threads(Work work) {
  std::array<std::jthread, 4> threads;
  for (std::size_t number = 0; number < threads.size(); ++number)
    threads[number] = std::jthread(work, number);
}

TEST(Digest, TellsTheBoundariesOfItsPartsApart) {
  EXPECT_NE(digest_of({"ab", "c"}), digest_of({"a", "bc"}));
  EXPECT_THAT(digest_of({""}), testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST(DiskCache, KeepsAnyBytesForLaterUsers) {
  const test::scratch_folder folder;
  const std::string contents("a\0\r\n\xff", 5);
  disk_cache(folder / "new").write(key(1), contents);
  disk_cache(folder / "new").write(key(2), "");
  const disk_cache later(folder / "new");
  EXPECT_EQ(later.read(key(1)), contents);
  EXPECT_EQ(later.read(key(2)), "");
  EXPECT_EQ(later.read(key(3)), std::nullopt);
}

TEST(DiskCache, DamageIsAMiss) {
  const test::scratch_folder folder;
  disk_cache cache(folder.path());
  cache.write(key(1), "contents");
  const fs::path file = folder.files().at(0);
  const std::uintmax_t size = fs::file_size(file);
  for (std::uintmax_t place = 0; place < size; ++place) {
    std::fstream(file).seekp(static_cast<std::streamoff>(place)).put('!');
    EXPECT_EQ(cache.read(key(1)), std::nullopt) << "changed at " << place;
    cache.write(key(1), "contents");
    fs::resize_file(file, place);
    EXPECT_EQ(cache.read(key(1)), std::nullopt) << "cut at " << place;
    cache.write(key(1), "contents");
  }
  EXPECT_EQ(cache.read(key(1)), "contents");
}

TEST(DiskCache, AFolderThatCannotBeWrittenIsEmpty) {
  const test::scratch_folder folder;
  std::ofstream(folder / "file") << "in the way";
  disk_cache cache(folder / "file" / "cache");
  cache.write(key(1), "contents");
  EXPECT_EQ(cache.read(key(1)), std::nullopt);
}

TEST(DiskCache, IsPrivateWhateverTheUmask) {
  for (const mode_t mask : {0, 0777}) {
    const test::scratch_folder folder;
    const mode_t before = umask(mask);
    disk_cache(folder / "new/cache").write(key(1), "contents");
    umask(before);
    EXPECT_EQ(fs::status(folder / "new").permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(folder / "new/cache").permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::directory_iterator(folder / "new/cache")->status().permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST(DiskCache, ReadsNothingThatOthersCouldHaveWritten) {
  const test::scratch_folder folder;
  disk_cache cache(folder.path());
  cache.write(key(1), "contents");
  for (const fs::path& place : {folder.path(), folder.files().at(0)}) {
    for (const fs::perms right : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(place, right, fs::perm_options::add);
      EXPECT_EQ(cache.read(key(1)), std::nullopt);
      EXPECT_EQ(disk_cache(folder.path()).read(key(1)), std::nullopt);
      fs::permissions(place, right, fs::perm_options::remove);
      EXPECT_EQ(cache.read(key(1)), "contents");
    }
  }
}

TEST(DiskCache, ReadsNothingOfAnotherUsers) {
  const test::scratch_folder folder;
  disk_cache cache(folder.path());
  cache.write(key(1), "contents");
  if (chown(folder.files().at(0).c_str(), geteuid() + 1, getegid()) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_EQ(cache.read(key(1)), std::nullopt);
}

TEST(DiskCache, KeepsToAPrivatePartOfASharedFolder) {
  const test::scratch_folder folder;
  fs::permissions(folder.path(), fs::perms::all);
  disk_cache(folder.path()).write(key(1), "contents");
  EXPECT_EQ(disk_cache(folder.path()).read(key(1)), "contents");
  EXPECT_EQ(fs::status(folder.files().at(0)).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(folder.path()).permissions(), fs::perms::all);
}

TEST(DiskCache, EvictsTheLeastRecentlyUsedOfItsOwnFiles) {
  const test::scratch_folder folder;
  std::ofstream(folder / "notes.txt") << "not the cache's";
  disk_cache cache(folder.path(), 16 * block);
  cache.write(key(0), "in use");
  for (int number = 1; number <= 50; ++number) {
    cache.write(key(number), "used once");
    ASSERT_EQ(cache.read(key(0)), "in use");
    ASSERT_LE(folder.files().size(), 17U);
  }
  EXPECT_EQ(cache.read(key(1)), std::nullopt);
  EXPECT_EQ(cache.read(key(45)), "used once");
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST(DiskCache, WritersOfOneEntryNeverExposeAPart) {
  const test::scratch_folder folder;
  on_four_threads([&](std::size_t number) {
    disk_cache cache(folder.path());
    for (int round = 0; round < 20; ++round) {
      cache.write(key(1), std::string(50'000, static_cast<char>('a' + number)));
      EXPECT_EQ(cache.read(key(1)).value_or("").size(), 50'000U);
    }
  });
  EXPECT_EQ(folder.files().size(), 1U);
}

struct fake_kernel final : backend::kernel {
  explicit fake_kernel(std::string_view contents) : text(contents) {}
  std::string binary() const override { return text; }
  int max_group_size() const override { return 1; }
  std::string text;
};

// A GPU whose binaries are their sources.
struct fake_device final : backend::device {
  const device_caps& caps() const override { return described; }
  std::string identity() const override { return driver; }
  std::shared_ptr<backend::buffer> allocate(std::size_t /*bytes*/) override { return nullptr; }
  std::unique_ptr<backend::queue> make_queue(bool /*profiling*/) override { return nullptr; }
  std::shared_ptr<backend::buffer> adopt(native_buffer /*given*/, std::size_t /*bytes*/) override {
    return nullptr;
  }
  std::shared_ptr<backend::event> adopt(native_event /*given*/) override { return nullptr; }
  std::unique_ptr<backend::queue> adopt(native_queue /*given*/, bool /*profiling*/) override {
    return nullptr;
  }

  std::shared_ptr<const backend::kernel> compile(const kernel_source& source) override {
    require<device_error>(source.text != "broken", "a syntax error");
    std::this_thread::yield();
    return std::make_shared<fake_kernel>(source.text);
  }

  std::shared_ptr<const backend::kernel> load(const std::string& /*entry*/,
                                              std::string_view binary) override {
    require<device_error>(!refuses_binaries, "an outdated binary");
    return std::make_shared<fake_kernel>(binary);
  }

  device_caps described;
  std::string driver = "1.0";
  bool refuses_binaries = false;
};

class KernelCache : public testing::Test {
 protected:
  static auto build(kernel_cache& cache, const std::vector<std::string>& texts) {
    std::vector<kernel_source> sources(texts.size());
    std::vector<const kernel_source*> addresses(texts.size());
    for (std::size_t index = 0; index < texts.size(); ++index) {
      sources[index] = {"entry", texts[index]};
      addresses[index] = &sources[index];
    }
    return cache.build(addresses);
  }

  static std::vector<std::string> numbered(std::size_t count) {
    std::vector<std::string> texts(count);
    for (std::size_t number = 0; number < count; ++number) texts[number] = std::to_string(number);
    return texts;
  }

  kernel_cache in_process() const { return {device_, nullptr}; }
  kernel_cache on_disk() const { return {device_, std::make_shared<disk_cache>(folder_.path())}; }

  test::scratch_folder folder_;
  std::shared_ptr<fake_device> device_ = std::make_shared<fake_device>();
};

TEST_F(KernelCache, BuildsEqualSourcesOnce) {
  kernel_cache cache = in_process();
  const auto kernels = build(cache, {"a", "b", "a"});
  EXPECT_EQ(kernels[0], kernels[2]);
  EXPECT_EQ(kernels[1]->binary(), "b");
  on_four_threads([&](std::size_t /*number*/) { EXPECT_EQ(build(cache, numbered(50))[49]->binary(), "49"); });
  EXPECT_EQ(cache.compiled_count(), 52U);
}

TEST_F(KernelCache, HoldsOnlyTheRecentKernels) {
  kernel_cache cache = in_process();
  const std::weak_ptr<const backend::kernel> in_use = build(cache, {"in use"})[0];
  const std::weak_ptr<const backend::kernel> unused = build(cache, {"unused"})[0];
  for (const std::string& text : numbered(kernel_cache::recent_kernels)) build(cache, {"in use", text});
  EXPECT_FALSE(in_use.expired());
  EXPECT_TRUE(unused.expired());
}

TEST_F(KernelCache, AFailedBuildLeavesItUsable) {
  kernel_cache cache = in_process();
  EXPECT_THAT([&] { build(cache, {"a", "broken", "b"}); }, throws<device_error>("a syntax error"));
  EXPECT_THAT([&] { build(cache, {"broken"}); }, throws<device_error>("a syntax error"));
  EXPECT_EQ(build(cache, {"a", "b"})[1]->binary(), "b");
}

TEST_F(KernelCache, CompilesAgainWhatTheDriverRefuses) {
  kernel_cache first = on_disk();
  build(first, {"a"});
  device_->refuses_binaries = true;
  kernel_cache second = on_disk();
  EXPECT_EQ(build(second, {"a"})[0]->binary(), "a");
  EXPECT_EQ(second.compiled_count(), 1U);
  EXPECT_EQ(second.loaded_count(), 0U);
}

TEST_F(KernelCache, AnotherDriverSharesNothing) {
  kernel_cache first = on_disk();
  build(first, {"a"});
  first.remember("check", "passed");
  EXPECT_EQ(on_disk().recall("check"), "passed");

  device_->driver = "2.0";
  kernel_cache second = on_disk();
  build(second, {"a"});
  EXPECT_EQ(second.compiled_count(), 1U);
  EXPECT_EQ(second.recall("check"), std::nullopt);
}

TEST_F(KernelCache, RemembersFactsWithoutADisk) {
  kernel_cache cache = in_process();
  EXPECT_EQ(cache.recall("check"), std::nullopt);
  cache.remember("check", "failed");
  EXPECT_EQ(cache.recall("check"), "failed");
}

}  // namespace
}  // namespace clinfer

// ONNX's own test cases: each one gives ONNX's answer or is refused as unsupported.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "device/memory_state.hpp"
#include "import/interpreter.hpp"

namespace clinfer::test {
namespace {

namespace fs = std::filesystem;

std::vector<host_tensor> read_tensors(const fs::path& folder, const std::string& prefix) {
  std::vector<host_tensor> tensors;
  for (fs::path file; fs::exists(file = folder / (prefix + std::to_string(tensors.size()) + ".pb"));) {
    tensors.push_back(to_host_tensor(load_tensor(file)));
  }
  return tensors;
}

// The relative tolerance is that of ONNX's test runner.
void expect_close(const host_tensor& actual, const host_tensor& expected) {
  ASSERT_EQ(actual.type(), expected.type());
  ASSERT_EQ(actual.shape(), expected.shape());
  if (!data_type_traits::is_floating_point(actual.type())) {
    EXPECT_EQ(actual.integers(), expected.integers());
    return;
  }
  for (std::int64_t index = 0; index < actual.count(); ++index) {
    const double value = actual.real(index);
    const double wanted = expected.real(index);
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    ASSERT_NEAR(value, wanted, 1e-7 + 1e-3 * std::abs(wanted)) << "at " << index;
  }
}

// False if the case is refused.
bool check_case(const fs::path& folder) try {
  SCOPED_TRACE(folder.filename().string());
  const topology model = load(folder / "model.onnx");
  const auto actual = interpret(model, read_tensors(folder / "test_data_set_0", "input_"));
  const auto expected = read_tensors(folder / "test_data_set_0", "output_");
  EXPECT_EQ(actual.size(), expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index)
    expect_close(actual.at(index), expected[index]);
  return true;
} catch (const unsupported&) {
  return false;
} catch (const error& problem) {
  ADD_FAILURE() << folder.filename() << ": " << problem.what();
  return false;
}

class OnnxConformance : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(root_)) GTEST_SKIP() << root_ << " is missing: install libonnx-testdata";
  }

  int count_accepted(const std::string& suite) {
    int accepted = 0;
    for (const auto& entry : fs::directory_iterator(root_ / suite)) accepted += check_case(entry) ? 1 : 0;
    RecordProperty(suite, accepted);
    return accepted;
  }

 private:
  const char* chosen_ = std::getenv("ONNX_TEST_DATA");
  fs::path root_ = chosen_ != nullptr ? chosen_ : "/usr/share/libonnx-testdata/data";
};

TEST_F(OnnxConformance, NodeCases) {
  EXPECT_GE(count_accepted("node"), 368);
}

TEST_F(OnnxConformance, PyTorchCases) {
  EXPECT_GE(count_accepted("pytorch-converted") + count_accepted("pytorch-operator"), 95);
}

}  // namespace
}  // namespace clinfer::test

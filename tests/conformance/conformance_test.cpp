// Each of ONNX's own cases gives ONNX's answer, or is refused as unsupported.
//
//   CLINFER_ONNX_DATA   The folder of node/, pytorch-converted/ and pytorch-operator/. By default Debian's.
//   CLINFER_ONNX_CASES  The current node cases, as write_cases.py writes them.
//   CLINFER_FULL_TESTS  Runs every case on the device, rather than a sample.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <regex>
#include <string>

#include "clinfer/error.hpp"
#include "clinfer/network.hpp"
#include "conformance/cases.hpp"
#include "core/memory_state.hpp"
#include "import/interpreter.hpp"

namespace clinfer::test {
namespace {

namespace fs = std::filesystem;

fs::path folder_in(const char* variable, const char* fallback) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr ? chosen : fallback;
}

fs::path debian_suite(const char* name) {
  return folder_in("CLINFER_ONNX_DATA", "/usr/share/libonnx-testdata/data") / name;
}

fs::path current_suite() {
  return folder_in("CLINFER_ONNX_CASES", "");
}

// False if the case is refused.
bool check_on_host(const fs::path& folder) try {
  check_case(folder, interpret);
  check_case(folder, interpret_plan);
  return true;
} catch (const unsupported&) {
  return false;
} catch (const error& problem) {
  ADD_FAILURE() << folder << ": " << problem.what();
  return false;
}

std::ptrdiff_t count_passes(const fs::path& suite) {
  const auto passes = std::ranges::count_if(
      cases_in(suite), [](const fs::path& folder) { return check_on_host(folder) && !is_disputed(folder); });
  testing::Test::RecordProperty(suite.filename(), static_cast<int>(passes));
  return passes;
}

TEST(OnTheHost, NodeCases) {
  EXPECT_GE(count_passes(debian_suite("node")), 620) << "of libonnx-testdata's cases";
}

TEST(OnTheHost, PyTorchCases) {
  EXPECT_GE(count_passes(debian_suite("pytorch-converted")) + count_passes(debian_suite("pytorch-operator")),
            105)
      << "of libonnx-testdata's cases";
}

TEST(OnTheHost, CurrentNodeCases) {
  if (current_suite().empty()) GTEST_SKIP() << "CLINFER_ONNX_CASES is not set";
  EXPECT_GE(count_passes(current_suite()), 1000);
}

// Later operator sets also have levels of 2, 4 and 16 bits, and 8-bit floats.
TEST(OnTheHost, EveryCaseOfEightBitLevels) {
  const std::regex is_quantised("quantizelinear|qlinear|convinteger|matmulinteger");
  const std::regex has_other_levels("int2|int4|int16|float4|e4m3|e5m2|blocked_symmetric");
  int count = 0;
  for (const fs::path& suite : {debian_suite("node"), current_suite()}) {
    for (const fs::path& folder : cases_in(suite)) {
      const std::string name = folder.filename();
      if (!std::regex_search(name, is_quantised) || std::regex_search(name, has_other_levels)) continue;
      EXPECT_TRUE(check_on_host(folder)) << folder;
      ++count;
    }
  }
  EXPECT_GE(count, 16);
}

tensors run_on_device(const topology& model, const tensors& inputs) {
  static const engine device;
  network run(device, model);
  const std::vector<primitive_id> input_ids = model.get_input_ids();
  for (std::size_t index = 0; index < inputs.size(); ++index)
    run.set_input_data(input_ids.at(index), to_memory(inputs[index]));
  const auto results = run.execute();
  tensors outputs;
  for (const primitive_id& id : model.get_output_ids())
    outputs.push_back(to_host_tensor(results.at(id).get_memory()).clone());
  return outputs;
}

std::vector<fs::path> device_cases() {
  std::vector<fs::path> folders;
  if (std::getenv("CLINFER_FULL_TESTS") == nullptr) {
    for (const char* name :
         {"test_convtranspose_pads", "test_gather_elements_negative_indices", "test_if",
          "test_layer_normalization_3d_axis1_epsilon", "test_qlinearconv", "test_reshape_negative_dim",
          "test_resize_upsample_scales_linear", "test_scatternd_add", "test_top_k"}) {
      folders.push_back(debian_suite("node") / name);
    }
    return folders;
  }
  for (const fs::path& suite : {debian_suite("node"), debian_suite("pytorch-converted"),
                                debian_suite("pytorch-operator"), current_suite()}) {
    for (const fs::path& folder : cases_in(suite)) folders.push_back(folder);
  }
  return folders;
}

using OnTheDevice = testing::TestWithParam<fs::path>;

// The device may refuse nothing more, so the host's totals hold for it too.
TEST_P(OnTheDevice, PassesIfTheHostDoes) {
  if (check_on_host(GetParam())) check_case(GetParam(), run_on_device);
}

std::string name_of(const testing::TestParamInfo<fs::path>& info) {
  const fs::path suite = info.param.parent_path();
  std::string name = suite == (current_suite() / "").parent_path() ? "current" : suite.filename().string();
  name += "_" + info.param.filename().string();
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, OnTheDevice, testing::ValuesIn(device_cases()), name_of);

}  // namespace
}  // namespace clinfer::test

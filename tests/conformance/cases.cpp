#include "conformance/cases.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "clinfer/load.hpp"
#include "core/memory_state.hpp"

namespace clinfer::test {
namespace {

namespace fs = std::filesystem;

struct tolerances {
  double relative = 1e-3;
  double absolute = 1e-7;
};

struct dispute {
  std::string_view prefix;
  std::string_view suffix{};
  std::optional<tolerances> still_within{};  // If empty, only shapes and types can be checked.
};

constexpr auto disputes = std::to_array<dispute>({
    // The specification leaves the generator open; the data is NumPy's.
    {"test_bernoulli_seed_expanded"},
    // The indices are to count within the pooling's input, whose shape output_shape gives. The data counts
    // them within the smallest such shape, and then pads.
    {"test_maxunpool_export_with_output_shape"},
    // The specification's formula divides by the length of the result. The data divides by the fractional
    // product of length and scale, so that the corners do not align.
    {"test_resize_downsample_scales_", "_align_corners"},
    // The node has no pads, but the data counts as padding what ceil_mode lets a window overhang.
    {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"},
    // The graph takes the logarithm of a sum that rounds to 1 in its own type, and so gives 0. The data is
    // that of the LogSoftmax which it was expanded from.
    {"test_logsoftmax_small_log_probability", "_expanded", tolerances{1e-3, 1e-4}},
    {"test_logsoftmax_small_log_probability", "_expanded_ver18", tolerances{1e-3, 1e-4}},
    // One step of f16 is more than the tolerance here. The exact 0.4692 lies between two of them, and the
    // order of rounding within the operators, which the specification leaves open, decides.
    {"test_attention_4d_causal_fp16_expanded", "", tolerances{2e-3, 1e-7}},
});

const dispute* dispute_over(const fs::path& folder) {
  const std::string name = folder.filename();
  const auto* found = std::ranges::find_if(disputes, [&](const dispute& each) {
    return name.starts_with(each.prefix) && name.ends_with(each.suffix);
  });
  return found != disputes.end() ? found : nullptr;
}

std::optional<tolerances> tolerances_of(const fs::path& folder) {
  if (const dispute* found = dispute_over(folder)) return found->still_within;
  tolerances result;
  if (std::ifstream file(folder / "tolerances.txt"); file) file >> result.relative >> result.absolute;
  return result;
}

tensors read_tensors(const fs::path& folder, const std::string& prefix) {
  tensors result;
  for (fs::path file; fs::exists(file = folder / (prefix + std::to_string(result.size()) + ".pb"));) {
    result.push_back(to_host_tensor(load_tensor(file)));
  }
  return result;
}

// clinfer's NonMaxSuppression has room for the most boxes there can be, and fills it up with -1.
host_tensor padded_like(const host_tensor& actual, const host_tensor& selection) {
  std::vector<std::int64_t> rows = selection.integers();
  rows.resize(std::max(rows.size(), static_cast<std::size_t>(actual.count())), -1);
  return host_tensor::from_integers(selection.type(), {std::ssize(rows) / 3, 3}, rows);
}

void expect_close(const host_tensor& actual, const host_tensor& expected, const tolerances& allowed) {
  if (!data_type_traits::is_floating_point(actual.type())) {
    EXPECT_EQ(actual.integers(), expected.integers());
    return;
  }
  for (std::int64_t index = 0; index < actual.count(); ++index) {
    const double value = actual.real(index);
    const double wanted = expected.real(index);
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    ASSERT_TRUE(std::isfinite(wanted)) << value << " instead of " << wanted << " at " << index;
    ASSERT_NEAR(value, wanted, allowed.absolute + allowed.relative * std::abs(wanted)) << "at " << index;
  }
}

}  // namespace

std::vector<fs::path> cases_in(const fs::path& suite) {
  std::error_code missing;
  std::vector<fs::path> folders(fs::directory_iterator(suite, missing), {});
  std::ranges::sort(folders);
  return folders;
}

bool is_disputed(const fs::path& folder) {
  return dispute_over(folder) != nullptr;
}

void check_case(const fs::path& folder, const runner& run) {
  SCOPED_TRACE(folder.string());
  const topology model = load(folder / "model.onnx");
  ASSERT_TRUE(fs::exists(folder / "test_data_set_0"));
  for (const fs::path& data : cases_in(folder)) {
    if (!fs::is_directory(data)) continue;
    const tensors actual = run(model, read_tensors(data, "input_"));
    tensors expected = read_tensors(data, "output_");
    ASSERT_EQ(actual.size(), expected.size());
    if (folder.filename().string().starts_with("test_nonmaxsuppression"))
      expected[0] = padded_like(actual[0], expected[0]);
    for (std::size_t index = 0; index < expected.size(); ++index) {
      SCOPED_TRACE("output " + std::to_string(index));
      ASSERT_EQ(data_type_traits::name(actual[index].type()), data_type_traits::name(expected[index].type()));
      ASSERT_EQ(actual[index].shape().to_string(), expected[index].shape().to_string());
      if (const auto allowed = tolerances_of(folder)) expect_close(actual[index], expected[index], *allowed);
    }
  }
}

}  // namespace clinfer::test

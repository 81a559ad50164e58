// The tuner may pick any candidate of a step. Products have their own sweep.
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

// All of them, or where building is slow the last one.
void check_candidates(const test_case& net) {
  bool has_a_choice = false;
  for (variant way : variants_of(net, {.also_as_gpu = true, .allowed = {3}})) {
    if (!way.options.matrix_core.empty()) continue;
    const bool takes_all = runs_full_tests() || way.device.get_info().type != device_type::cpu;
    std::size_t most = 1;
    for (std::size_t from_end = 0; from_end < (takes_all ? most : 1); ++from_end) {
      way.hooks.choose = [&](const step&, std::span<const kernels::candidate> all) {
        most = std::max(most, all.size());
        return all.size() - 1 - from_end % all.size();
      };
      EXPECT_TRUE(runs_right(net, way, {3})) << "candidate " << from_end << " from the end";
    }
    has_a_choice |= most > 1;
  }
  EXPECT_TRUE(has_a_choice);
}

TEST(Candidates, OfAMap) {
  test_case net;
  net.add(eltwise_mode::sum, {net.input({3, 5, 1031}), net.input({5, 1})});
  check_candidates(net);
}

TEST(Candidates, OfReductions) {
  test_case net;
  const auto input = net.input({5, 37, 300});
  net.add(softmax{}, {input});
  net.add(reduce{reduce_mode::max, {1}}, {input});
  check_candidates(net);
}

TEST(Candidates, OfASlidingWindow) {
  test_case net;
  const auto input = net.input({2, 20, 9, 19}, format::byxf);
  net.add(reorder{.format = format::byxf},
          {net.add(convolution{.pad = {1, 1}, .groups = 20}, {input, net.weights({20, 1, 3, 3})})});
  check_candidates(net);
}

TEST(Candidates, OfAttention) {
  test_case net;
  net.add(attention{.causal = true},
          {net.input({2, 3, 70, 32}), net.input({2, 3, 70, 32}), net.input({2, 3, 70, 32})});
  check_candidates(net);
}

}  // namespace
}  // namespace clinfer::test

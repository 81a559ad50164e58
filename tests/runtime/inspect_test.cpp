// Looking inside the compiler.
#include "clinfer/inspect.hpp"

#include "core/throws.hpp"
#include "runtime/stepper.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

test_case product_and_softmax() {
  test_case net;
  net.add(softmax{}, {net.add(gemm{}, {net.input({3, 8}), net.weights({8, 5})})});
  return net;
}

TEST(Inspect, PrintsTheIrAfterAnyPassWithoutBuilding) {
  const test_case net = product_and_softmax();
  const engine fresh(engines().front().get_info().id, {.use_cache = false});
  const auto after = [&](std::string_view pass) { return get_ir(fresh, net.description(), {}, {}, pass); };
  EXPECT_THAT(after("import"), AllOf(HasSubstr("= data"), HasSubstr("= softmax")));
  EXPECT_THAT(after("pack-weights"), AllOf(HasSubstr("= weights"), HasSubstr("= softmax")));
  EXPECT_THAT(after("expand-definitions"),
              AllOf(HasSubstr("max over [1] %2 : f32 3x1"), Not(HasSubstr("= softmax"))));
  EXPECT_EQ(after("fold-scales"), after("recognise-activations"));
  EXPECT_THAT(after("fuse"), HasSubstr("ends the group"));
  EXPECT_THAT(after(""), AllOf(HasSubstr("step 1 over 3x5"), HasSubstr("store (output0: f32")));
  EXPECT_THAT([&] { after("melt"); }, throws("the passes are import, fold-constants"));
  EXPECT_EQ(fresh.get_statistics().peak_device_bytes, 0);
}

auto is_passed_over(const std::string& family, const std::string& core, const std::string& reason) {
  return testing::FieldsAre(family, core, HasSubstr(reason));
}

TEST(Inspect, SaysWhyEachOtherCoreWasNotUsed) {
  test_case net(f16);
  net.add(gemm{}, {net.input({2, 256, 512}), net.input({2, 512, 40})});
  const auto reasons_in = [&](data_types precision, std::optional<kernels::matrix_core> asked_for = {}) {
    const step work = schedule_of(net, target_of(hopper(), precision)).steps.back();
    const kernels::selector choices = selector_of(hopper(), precision, asked_for);
    return explain(work, choices, candidates_for(work, choices).front().options);
  };
  EXPECT_THAT(reasons_in(f32), Contains(is_passed_over("tiles", "wgmma", "does not multiply in f32")));
  EXPECT_THAT(reasons_in(f16), AllOf(Contains(is_passed_over("persistent", "wgmma", "a batch of products")),
                                     Contains(is_passed_over("first layer", "mma", "no plain convolution")),
                                     Contains(is_passed_over("tiles", "portable", "times as long"))));
  EXPECT_THAT(reasons_in(f16, kernels::matrix_core::mma),
              Contains(is_passed_over("tiles", "wgmma", "another core was asked")));
}

TEST(Inspect, ExplainsEachStepOfANetwork) {
  const test_case net = product_and_softmax();
  network run = with_inputs(network(engines().front(), net.description()), net.input_memory());
  const auto lists = explain_kernels(run);
  EXPECT_EQ(lists.size(), run.get_plan_info().steps.size());
  EXPECT_THAT(lists.at(0), Contains(is_passed_over("matrix-vector", "", "it is")));
}

}  // namespace
}  // namespace clinfer::test

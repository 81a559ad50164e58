// That it finds faults. That it finds none in right kernels, the harness checks in every other test.
#include "verify/verify.hpp"

#include <cstring>

#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

verify_result verify_case(const test_case& net, const build_options& build = {},
                          const program_hooks& hooks = {}, const verify_options& options = {}) {
  return verifying::verify_with(hooks, engines().front(), net.description(), net.input_memory(), build,
                                options);
}

const std::vector<std::string>& nodes_at_fault(const verify_result& found) {
  return found.plan.steps.at(found.first_fault.value().step).nodes;
}

// Four products of the same shape. Between the second and the fourth, values are `size` times as large.
struct layers {
  explicit layers(double size = 1) {
    primitive_id last = net.input({8, 16});
    for (const double factor : {1.0, std::sqrt(size), 1.0, 1e-3}) {
      const double bound = factor * (ids.empty() ? std::sqrt(size) : 1) / 2;
      ids.push_back(net.add(gemm{}, {last, net.constant(net.random(f32, {16, 16}, -bound, bound))}));
      last = net.add(ids.size() == 3 ? activation_func::abs : activation_func::relu, ids.back());
    }
  }

  test_case net;
  std::vector<primitive_id> ids;
};

template <class Change>
program_hooks tampering_with(const primitive_id& id, Change change) {
  return {.tamper = [=](const step_info& step, kernel_launch& launch) {
    if (std::ranges::count(step.nodes, id) != 0) change(launch);
  }};
}

TEST(Verify, PassesARightPlanAndGivesItsErrors) {
  for (const auto& [precision, most] : {std::pair(f32, 1e-6), {f16, 3e-3}}) {
    const verify_result found = verify_case(layers().net, {.precision = precision});
    EXPECT_FALSE(found.first_fault);
    EXPECT_GT(found.output_errors.at(0).second, most / 1000);
    EXPECT_LT(found.output_errors.at(0).second, most);
    EXPECT_EQ(found.step_errors.back(), found.output_errors.at(0).second);
  }
}

TEST(Verify, AMaskExcusesNoError) {
  test_case net;
  host_tensor mask(f32, {16});
  mask.set_real(3, -1e9);
  net.add(eltwise_mode::sum,
          {net.add(gemm{}, {net.input({8, 16}), net.constant({16, 16})}), net.input(mask)});
  EXPECT_GT(verify_case(net, {.precision = f16}).output_errors.at(0).second, 1e-5);
}

TEST(Verify, IndicesThatF16CannotDecideAreANoteAndNoFault) {
  test_case net;
  const auto close = net.input(net.random(f32, {1, 500}, 1, 1.001));
  net.add(top_k{.k = 50}, {net.add(gemm{}, {net.input(of(f32, {2, 1}, {1, 1})), close})});
  const verify_result found = verify_case(net, {.precision = f16});
  EXPECT_GT(found.output_errors.at(0).second, 0.5);
  EXPECT_FALSE(found.first_fault);
  EXPECT_THAT(found.plan.notes, ElementsAre(HasSubstr("cannot tell apart")));
}

TEST(Verify, FindsAKernelThatFailsOnlyInALaterRun) {
  test_case net;
  const auto last = net.add(softmax{}, {net.add(gemm{}, {net.input({19, 100}), net.constant({100, 21})})});
  const auto spoil_later = [](kernel_launch& launch) {
    // It counts its runs in the buffer that the split product leaves unused, and is wrong from the third on.
    // To be idle would not do: its output may get memory that holds an earlier run's result.
    std::string& text = launch.source.text;
    text.insert(text.rfind("PARAMETERS") + std::strlen("PARAMETERS"), ", GLOBAL int* runs, long unused");
    launch.arguments.emplace_back(buffer_reference{zeros_slot, 0});
    const std::string writes_first_element = "IN_ORDER(GROUP_INDEX) == 0 && LOCAL_INDEX == 0";
    text.insert(text.rfind('}'),
                "if (" + writes_first_element + " && ++*runs > 2) *(GLOBAL float*)args->result = 7.0f;");
  };
  program_hooks hooks = tampering_with(last, spoil_later);
  hooks.choose = choosing({{"split", "2"}});
  hooks.device = plain_gpu();
  const verify_result found = verify_case(net, {}, hooks);
  EXPECT_EQ(found.first_fault.value().kind, verify_fault_kind::unrepeatable);
}

TEST(Verify, IsNotMisledByPartialSumsOfAnEarlierRun) {
  test_case net;
  const auto product = net.add(gemm{}, {net.input({19, 100}), net.constant({100, 21})});
  // The launch that joins the parts notes that it has run. From then on, one part is never stored again.
  bool joins = true;
  program_hooks hooks = tampering_with(product, [&](kernel_launch& launch) {
    std::string& text = launch.source.text;
    text.insert(text.rfind("PARAMETERS") + std::strlen("PARAMETERS"), ", GLOBAL int* has_run, long unused");
    launch.arguments.emplace_back(buffer_reference{zeros_slot, 0});
    joins = !joins;
    plant(launch, joins ? "*has_run = 1;" : "if (GROUP_INDEX == 0 && *has_run != 0) return;");
  });
  hooks.choose = choosing({{"split", "2"}});
  hooks.device = plain_gpu();
  const verify_result found = verify_case(net, {}, hooks);
  ASSERT_EQ(found.plan.steps.size(), 2);
  ASSERT_TRUE(found.first_fault);
  EXPECT_EQ(found.first_fault->kind, verify_fault_kind::wrong_kernel);
}

TEST(Verify, FindsAKernelThatLeavesPartOfItsResultUnwritten) {
  const layers model;
  const verify_result found = verify_case(model.net, {}, tampering_with(model.ids[1], skip_first_group));
  EXPECT_THAT(nodes_at_fault(found), Contains(model.ids[1]));
  EXPECT_EQ(found.first_fault->kind, verify_fault_kind::wrong_kernel);
  EXPECT_THAT(found.first_fault->description, HasSubstr("[0, 0] is"));
}

TEST(Verify, FindsAKernelThatIsOnePercentOffEvenInF16) {
  const layers model;
  const auto inflate = [](kernel_launch& launch) {
    std::string& text = launch.source.text;
    const std::size_t place = text.find("fabs(", text.find("activation_abs"));
    ASSERT_NE(place, std::string::npos);
    text.insert(place, "1.01f * ");
  };
  const verify_result found =
      verify_case(model.net, {.precision = f16}, tampering_with(model.ids[2], inflate));
  EXPECT_THAT(nodes_at_fault(found), Contains(model.ids[2]));
  EXPECT_EQ(found.first_fault->kind, verify_fault_kind::wrong_kernel);
  EXPECT_LT(found.output_errors.at(0).second, found.tolerance);
}

TEST(Verify, FindsAnOverflowAndItsCure) {
  const layers model(1e6);
  const verify_result found = verify_case(model.net, {.precision = f16});
  EXPECT_THAT(nodes_at_fault(found), Contains(model.ids[1]));
  EXPECT_EQ(found.first_fault->kind, verify_fault_kind::overflow);
  EXPECT_THAT(found.keep_in_f32, Contains(model.ids[1]));

  const verify_result cured = verify_case(model.net, {.precision = f16, .keep_in_f32 = found.keep_in_f32});
  EXPECT_FALSE(cured.first_fault);
  EXPECT_EQ(cured.plan.steps.front().compute_type, f16);
  EXPECT_EQ(cured.plan.steps.back().compute_type, f32);
  EXPECT_THAT([&] { verify_case(model.net, {.keep_in_f32 = {"nobody"}}); },
              throws("\"nobody\" is to be kept in f32"));
}

TEST(Verify, OffersNoCureForAnOutputThatIsDeclaredF16) {
  test_case net(f16);
  const auto large = net.input(of(f16, {2}, {1, 60000}));
  net.add(eltwise_mode::sum, {large, large});
  const verify_result found = verify_case(net);
  EXPECT_EQ(found.first_fault.value().kind, verify_fault_kind::overflow);
  EXPECT_THAT(found.keep_in_f32, IsEmpty());
}

TEST(Verify, FollowsNanBackToItsSourcePastAHarmlessMask) {
  for (const double first : {1.0, -1.0}) {
    test_case net;
    const auto masked =
        net.add(eltwise_mode::sum, {net.input({2, 2}), net.constant(of(f32, {2}, {0, -inf}))});
    const auto weights = net.add(activation_func::exp, masked);
    const auto root = net.add(activation_func::sqrt, net.input(of(f32, {2}, {first, 4})));
    net.add(eltwise_mode::prod, {weights, root});
    const verify_result found = verify_case(net, {.optimize = false});
    ASSERT_EQ(found.first_fault.has_value(), first < 0);
    if (first > 0) continue;
    EXPECT_EQ(found.first_fault->kind, verify_fault_kind::not_finite);
    EXPECT_THAT(nodes_at_fault(found), ElementsAre(root));
  }
}

TEST(Verify, NamesTheStepWhereRoundingHasAddedUpTooFar) {
  const layers model;
  const verify_result found = verify_case(model.net, {.precision = f16}, {}, {.tolerance = 1e-5});
  EXPECT_THAT(nodes_at_fault(found), Contains(model.ids[0]));
  EXPECT_EQ(found.first_fault->kind, verify_fault_kind::drift);
}

TEST(Verify, GoesOnFromTheDevicesLevels) {
  test_case net;
  auto x = quantised_input(net, {64, 32}, {i8});
  for (int layer = 0; layer < 3; ++layer) {
    x = rounded(net, net.add(gemm{.transpose_b = true}, {x, quantised_weights(net, {32, 32})}), {i8, 0.03});
  }
  const verify_result right = verify_case(net);
  EXPECT_FALSE(right.first_fault);
  ASSERT_GE(right.step_errors.size(), 3);
  EXPECT_THAT(right.step_errors[1], testing::Optional(testing::Le(right.tolerance)));
  EXPECT_THAT(right.plan.notes, testing::IsEmpty());

  std::size_t launches = 0;
  const verify_result wrong = verify_case(net, {}, {.tamper = [&](const step_info&, kernel_launch& launch) {
                                            if (++launches == 2) skip_first_group(launch);
                                          }});
  ASSERT_TRUE(wrong.first_fault);
  EXPECT_EQ(wrong.first_fault->step, 1);
}

TEST(Verify, TiesAreNoFault) {
  for (const bool ends_in_floats : {false, true}) {
    test_case net;
    // Half of these averages are ties, which the plan and the host reach by different arithmetic.
    const coding code{i8, 0.037};
    const auto averages =
        net.add(pooling{pooling_mode::average, {2}, {2}}, {quantised_input(net, {1, 16, 64}, code)});
    const auto levels = to_quantised(net, averages, code);
    if (ends_in_floats) to_floats(net, levels, code);
    const verify_result found = verify_case(net, {}, {}, {.tolerance = 1e-5});
    EXPECT_FALSE(found.first_fault) << ends_in_floats;
    EXPECT_GT(found.step_errors.back(), found.tolerance);
  }
}

TEST(Verify, TiesInAChainedConvolutionAreNoFault) {
  test_case net;
  const auto whole = [&](const primitive_id& values) { return net.add(activation_func::floor, values); };
  // Sums of tenths that should be whole come out just above or just below.
  const auto tens = net.add(eltwise_mode::prod, {whole(net.input(net.random(f32, {1, 16, 12, 12}, -9, 9))),
                                                 net.constant(of(f32, {}, {10}))});
  const auto tenths = net.add(
      eltwise_mode::prod,
      {whole(net.constant(net.random(f32, {32, 16, 1, 1}, -9, 9))), net.constant(of(f32, {}, {0.1}))});
  net.add(convolution{.groups = 32},
          {whole(net.add(convolution{}, {tens, tenths})), net.weights({32, 1, 3, 3})});
  const verify_result found = verify_case(net, {}, {}, {.tolerance = 0.1});
  EXPECT_FALSE(found.first_fault);
  EXPECT_GT(found.step_errors.back(), 1e-4);
}

TEST(Verify, CanBeCancelled) {
  const verify_options options{.on_progress = [](const verify_progress& now) { return now.done < 2; }};
  EXPECT_THROW(verify_case(layers().net, {}, {}, options), cancelled);
}

}  // namespace
}  // namespace clinfer::test

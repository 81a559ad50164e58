// The GPU kernels must also be CUDA. NVRTC compiles them without a device.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <string>

#include "kernels/kernel_files.hpp"
#include "kernels/selector.hpp"
#include "ops/functions.hpp"
#include "support/profiles.hpp"
#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

using kernels::matrix_core;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// The PTX, or the compiler's log if there is none.
std::string compile(const kernel_source& source) {
  nvrtcProgram unit = nullptr;
  EXPECT_EQ(nvrtcCreateProgram(&unit, source.text.c_str(), "kernel.cu", 0, nullptr, nullptr), NVRTC_SUCCESS);
  const std::array options{"--gpu-architecture=sm_90a"};
  const bool is_built = nvrtcCompileProgram(unit, options.size(), options.data()) == NVRTC_SUCCESS;
  std::size_t size = 0;
  (is_built ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(unit, &size);
  std::string text(size, '\0');
  (is_built ? nvrtcGetPTX : nvrtcGetProgramLog)(unit, text.data());
  nvrtcDestroyProgram(&unit);
  EXPECT_TRUE(is_built) << text;
  return text;
}

std::vector<std::string> ptx_of(const test_case& net, const kernels::selector& choices = {hopper(), {}},
                                const std::string& prelude = "") {
  std::vector<std::string> texts;
  for (const step& work : schedule_of(net, target_of(choices.device, f16)).steps) {
    for (const kernels::named_launch& each : kernels::lower(work, choices).launches) {
      kernel_source source = kernels::with_files(std::get<kernel_launch>(each.work).source);
      source.text.insert(0, prelude);
      texts.push_back(compile(source));
    }
  }
  return texts;
}

std::vector<std::string> convolution_ptx(std::int64_t features, matrix_core core,
                                         const kernel_options& wanted) {
  test_case net(f16);
  const auto image = net.input({1, features, 9, 11}, format::byxf);
  net.add(activation_func::mish,
          net.add(convolution{.pad = {1, 1}}, {image, net.weights({40, features, 3, 3})}));
  return ptx_of(net, {.device = hopper(), .cores = {core}, .choose = choosing(wanted)});
}

auto has_entry(const std::string& name) {
  return HasSubstr(".entry " + name + "(");
}

TEST(Nvrtc, CompilesEveryCoreWholeAndSplit) {
  for (const auto& [core, instruction] : {std::pair{matrix_core::wgmma, "wgmma.mma_async"},
                                          {matrix_core::mma, "mma.sync"},
                                          {matrix_core::bf16x6, "f32.bf16.bf16"},
                                          {matrix_core::portable, "fma.rn.f32"}}) {
    for (const int split : {1, 2}) {
      EXPECT_THAT(convolution_ptx(64, core, {{"split", std::to_string(split)}}),
                  ElementsAre(AllOf(has_entry("matmul"), HasSubstr(instruction))));
    }
  }
}

TEST(Nvrtc, CompilesThePersistentProductOfMatricesAndOfImages) {
  for (const auto& [window, loader, copy] : {std::tuple{1, "tma", "cp.async.bulk.tensor.2d"},
                                             {3, "tma", "cp.async.bulk.tensor.4d"},
                                             {3, "patch", "cp.async.bulk.tensor.4d"}}) {
    test_case net(f16);
    net.add(convolution{}, {net.input({2, 64, 9, 11}, format::byxf), net.weights({32, 64, window, window})});
    EXPECT_THAT(
        ptx_of(net,
               {.device = hopper(), .cores = {matrix_core::wgmma}, .choose = choosing({{"loader", loader}})}),
        ElementsAre(AllOf(has_entry("matmul_persistent"), HasSubstr(copy))));
  }
}

TEST(Nvrtc, CompilesThePersistentProductSplit) {
  test_case net(f16);
  net.add(gemm{.transpose_b = true}, {net.input({200, 1024}), net.weights({128, 1024})});
  const kernels::chooser choose = choosing({{"loader", "tma"}, {"split", "2"}});
  EXPECT_THAT(ptx_of(net, {.device = hopper(), .cores = {matrix_core::wgmma}, .choose = choose}),
              ElementsAre(AllOf(has_entry("matmul_persistent"), HasSubstr("global.inc.u32"))));
}

// Otherwise it would read what the one before it has yet to write.
TEST(Nvrtc, AKernelThatStartsEarlyWaits) {
  test_case net(f16);
  const auto image = net.add(convolution{}, {net.input({1, 3, 32, 32}), net.weights({64, 3, 3, 3})});
  const auto pooled =
      net.add(pooling{.size = {2, 2}}, {net.add(convolution{}, {image, net.weights({64, 64, 1, 1})})});
  net.add(top_k{.k = 2}, {net.add(softmax{}, {net.add(attention{}, {image, image, image})})});
  net.add(cumulative_sum{}, {net.add(activation_func::exp, net.add(permute{}, {pooled}))});
  std::set<std::string> early;
  for (const step& work : schedule_of(net, target_of(hopper(), f16)).steps) {
    std::set<std::string> seen;
    for (const kernels::candidate& each : candidates_for(work, selector_of(hopper(), f16))) {
      const auto option = [&](const char* name) {
        return each.options.contains(name) ? each.options.at(name) : "";
      };
      if (!seen.insert(option("core") + option("loader")).second) continue;
      const auto kernel = std::get<kernel_launch>(each.lower(work, hopper()).launches.front().work);
      const kernel_source source = kernels::with_files(kernel.source);
      if (!kernel.starts_early) {
        EXPECT_EQ(source.text.find("await_earlier_launches();"), std::string::npos) << source.entry;
        continue;
      }
      early.insert(source.entry);
      EXPECT_TRUE(compile(source).find("griddepcontrol.wait") != std::string::npos)
          << to_string(each.options);
    }
  }
  EXPECT_THAT(early, testing::ElementsAre("attention", "first_layer", "map", "matmul", "matmul_persistent",
                                          "reduce", "sliding_window"));
}

// A read-only load could be moved above the wait.
TEST(Nvrtc, AKernelThatStartsEarlyTakesOnlyConstantsForReadOnly) {
  test_case net;
  const auto total = net.add(reduce{reduce_mode::sum, {0}}, {net.input({9, 300})});
  net.add(softmax{}, {total});
  const std::vector<std::string> kernels = ptx_of(net);
  EXPECT_THAT(kernels, testing::Each(HasSubstr("griddepcontrol.wait")));
  EXPECT_THAT(kernels.front(), HasSubstr("ld.global.nc"));
  EXPECT_THAT(kernels.back(), testing::Not(HasSubstr("ld.global.nc")));
}

TEST(Nvrtc, CompilesEveryIntegerCore) {
  test_case net;
  to_quantised(net,
               net.add(gemm{.transpose_b = true},
                       {quantised_input(net, {70, 128}, {}), quantised_weights(net, {64, 128})}),
               {});
  for (const auto& [core, instruction] : {std::pair{matrix_core::wgmma, "k32.s32.u8.s8"},
                                          {matrix_core::mma, "m16n8k32"},
                                          {matrix_core::dot, "dp4a.u32.s32"}}) {
    EXPECT_THAT(ptx_of(net, selector_of(hopper(), f16, core)), ElementsAre(HasSubstr(instruction)));
  }
}

TEST(Nvrtc, CompilesForTuringWithoutAmperesInstructions) {
  test_case net(f16);
  net.add(gemm{}, {net.input({70, 64}), net.constant({64, 40})});
  EXPECT_THAT(ptx_of(net, selector_of(speaking(dialect::cuda, profile_named("RTX2080")), f16)),
              ElementsAre(AllOf(HasSubstr("mma.sync.aligned.m16n8k8"), testing::Not(HasSubstr("cp.async")))));
}

TEST(Nvrtc, CompilesCausalAttentionForPromptsAndTokens) {
  for (const auto& [queries, instruction] : {std::pair{512, "wgmma.mma_async"}, {1, "st.async"}}) {
    test_case net(f16);
    net.add(attention{.causal = true, .follows_past = true, .unseen_bias = -1e38F},
            {net.input({4, queries, 128}), net.input({2, 512, 128}), net.input({2, 512, 128})});
    EXPECT_THAT(ptx_of(net, selector_of(hopper(), f16)), ElementsAre(HasSubstr(instruction)));
  }
}

TEST(Nvrtc, CompilesTheFirstLayer) {
  for (const auto& [core, instruction] :
       {std::pair{matrix_core::mma, "mma.sync"}, {matrix_core::portable, "fma.rn.f32"}}) {
    EXPECT_THAT(convolution_ptx(3, core, {{"loader", "patch"}}),
                ElementsAre(AllOf(has_entry("first_layer"), HasSubstr(instruction))));
  }
}

TEST(Nvrtc, CompilesMapsOfRealsAndIntegers) {
  test_case net;
  const auto rows = net.add(gather{}, {net.constant({9, 24}), net.input(net.random(i64, {5}, 0, 8))});
  const auto whole = net.add(reorder{i32}, {net.add(activation_func::erf, rows)});
  net.add(eltwise_mode::div, {whole, net.input(net.random(i32, {24}))});
  EXPECT_THAT(ptx_of(net), ElementsAre(has_entry("map")));
}

// There the dialect's `long` is another type than that of 0L.
TEST(Nvrtc, CompilesIndicesAsOnWindows) {
  test_case net;
  net.add(gather{}, {net.constant({9, 24}), net.input(net.random(i64, {5}, 0, 8))});
  net.add(roi_pooling{}, {net.input({1, 8, 3, 3}), net.input(host_tensor(f32, {2, 5}))});
  EXPECT_THAT(ptx_of(net, {hopper(), {}}, "#define _WIN64\n"),
              testing::IsSupersetOf({has_entry("map"), has_entry("pool_regions")}));
}

TEST(Nvrtc, CompilesReductions) {
  test_case net;
  net.add(softmax{}, {net.input({7, 300})});
  net.add(reduce{reduce_mode::max, {0}}, {net.input(net.random(i32, {9000, 3}))});
  EXPECT_THAT(ptx_of(net), ElementsAre(has_entry("reduce"), has_entry("reduce"), has_entry("reduce")));
}

TEST(Nvrtc, CompilesTheStandaloneKernels) {
  for (const data_types type : {f16, i64}) {
    test_case net(type);
    const auto data = net.input({2, 9});
    const auto indices = net.input(host_tensor(i32, {2, 9}));
    net.add(scatter{}, {data, indices, data});
    net.add(scatter{0, scatter_mode::max}, {data, indices, data});
    net.add(top_k{}, {data});
    net.add(cumulative_sum{}, {data});
    net.add(box_suppression{},
            {net.input(host_tensor(f32, {2, 9, 4})), net.input(host_tensor(boolean, {2, 9}))});
    const auto image = net.input(host_tensor(f16, {1, 8, 3, 3}));
    net.add(roi_pooling{}, {image, net.input(host_tensor(f32, {2, 5}))});
    net.add(roi_align{}, {image, net.input(host_tensor(f32, {2, 4})), net.input(host_tensor(i32, {2}))});
    EXPECT_THAT(ptx_of(net), testing::IsSupersetOf({has_entry("pool_regions"), has_entry("scatter_claim"),
                                                    has_entry("scatter_assign"), has_entry("scatter_combine"),
                                                    has_entry("top_k"), has_entry("cumulative_sum"),
                                                    has_entry("box_suppression")}));
  }
}

TEST(Nvrtc, CompilesEachKindOfRecurrence) {
  test_case net;
  net.add(recurrence{}, {net.input({2, 1, 2, 512}), net.constant({1, 512, 128}), net.constant({1, 384}),
                         net.input(host_tensor(i32, {2})), net.input({1, 2, 128}), net.input({1, 2, 128})});
  const auto ptx_for = [&](const std::string& units, const std::string& cluster) {
    return ptx_of(net, {.device = hopper(), .choose = choosing({{"units", units}, {"cluster", cluster}})});
  };
  EXPECT_THAT(ptx_for("128", "1"), ElementsAre(has_entry("recur")));
  EXPECT_THAT(ptx_for("16", "1"), ElementsAre(has_entry("recur"), has_entry("recur")));
  EXPECT_THAT(ptx_for("16", "8"), ElementsAre(AllOf(HasSubstr(".reqnctapercluster 8"), HasSubstr("mapa"))));
}

TEST(Nvrtc, CompilesDoublesAndBfloats) {
  test_case net(f64);
  const auto data = net.input({7, 300});
  std::vector<primitive_id> terms;
  for (const activation_func function : ops::all_activation_funcs()) {
    if (ops::row_of(function).accepts(f64) && !ops::row_of(function).gives_boolean)
      terms.push_back(net.add(activation{function}, {data}));
  }
  net.add(reorder{bf16}, {net.add(eltwise_mode::sum, terms)});
  net.add(softmax{}, {data});
  net.add(cumulative_sum{.mode = cumulative_mode::log_sum_exp}, {data});
  net.add(non_zero{}, {data});
  EXPECT_THAT(ptx_of(net), testing::IsSupersetOf({has_entry("map"), has_entry("reduce"),
                                                  has_entry("cumulative_sum"), has_entry("non_zero")}));
}

TEST(Nvrtc, CompilesPoolingAndDepthwiseConvolution) {
  test_case net(f16);
  const auto image = net.input({1, 24, 9, 11}, format::byxf);
  net.add(pooling{.mode = pooling_mode::average, .size = {3, 3}, .pad = {1, 1}}, {image});
  net.add(convolution{.groups = 24}, {image, net.weights({24, 1, 3, 3})});
  EXPECT_THAT(ptx_of(net), ElementsAre(has_entry("sliding_window"), has_entry("sliding_window")));
}

}  // namespace
}  // namespace clinfer::test

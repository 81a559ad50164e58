#include "clinfer/u8_images.hpp"

#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "support/harness.hpp"
#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

const pixel_options like_imagenet{
    .mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}, .reverses_channels = true};

// As NCHW.
host_tensor prepared(const host_tensor& pixels) {
  const tensor& shape = pixels.shape();
  const std::int64_t area = shape[1] * shape[2];
  host_tensor planes(f32, {shape[0], 3, shape[1], shape[2]});
  for (std::int64_t index = 0; index < planes.count(); ++index) {
    const std::int64_t channel = index / area % 3;
    const double level = pixels.real((index / area / 3 * area + index % area) * 3 + 2 - channel);
    const auto place = static_cast<std::size_t>(channel);
    planes.set_real(index, (level / 255 - like_imagenet.mean[place]) / like_imagenet.deviation[place]);
  }
  return planes;
}

TEST(U8Images, GiveWhatPreparedFloatsGiveInOneMoreLaunch) {
  for (const bool is_quantised : {false, true}) {
    test_case net;
    const host_tensor pixels = random_levels(net, u8, {2, 9, 11, 3});
    const auto image = net.input(prepared(pixels));
    const auto output = net.add(
        convolution{.pad = {1, 1}},
        {is_quantised ? rounded(net, image, {i8, 0x1p-5, -9}) : image, quantised_weights(net, {8, 3, 3, 3})});
    const topology model = with_u8_images(net.description(), like_imagenet);
    for (const engine& device : engines()) {
      network run(device, model);
      run.set_input_data(image, to_memory(pixels));
      EXPECT_TRUE(is_close(to_host_tensor(run.execute().at(output).get_memory()), net.expected(output)));
      EXPECT_THAT(run.get_plan_info().steps, testing::SizeIs(2));
    }
  }
}

TEST(U8Images, OnlyImagesChangeAndInputsKeepTheirOrder) {
  topology model;
  model.add("both", concatenation{3}, {"planes", "grey"});
  model.input("planes", {f32, {"batch", 3, "height", 8}});
  model.input("boxes", {f32, {"batch", 4}});
  model.input("grey", {f16, {"batch", 5, 8, 1}});
  const auto inputs_of = [](const topology& changed) {
    std::vector<std::string> inputs;
    for (const topology::node& each : changed.get_nodes()) {
      if (const auto* input = std::get_if<input_layout>(&each.definition))
        inputs.push_back(input->to_string());
    }
    return inputs;
  };
  EXPECT_THAT(inputs_of(with_u8_images(model)),
              testing::ElementsAre("u8 [batch]x[height]x8x3", "f32 [batch]x4", "u8 [batch]x5x8x1"));
  EXPECT_THAT(inputs_of(with_u8_images(model, {.inputs = {"grey"}})),
              testing::ElementsAre("f32 [batch]x3x[height]x8", "f32 [batch]x4", "u8 [batch]x5x8x1"));
  EXPECT_THAT(with_u8_images(model).get_output_ids(), testing::ElementsAre("both"));

  EXPECT_THAT([&] { with_u8_images(model, {.inputs = {"boxes"}}); },
              throws("\"boxes\" is no input of floats with 1 or 3"));
  EXPECT_THAT([&] { with_u8_images(model, {.mean = {1, 2}}); }, throws("the mean has 2 values"));
  EXPECT_THAT([&] { with_u8_images(model, {.deviation = {0}}); }, throws("above 0"));
  EXPECT_THAT([&] { with_u8_images(with_u8_images(model)); }, throws("the model has no input of floats"));
}

}  // namespace
}  // namespace clinfer::test

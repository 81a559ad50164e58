// Darknet's layers and files, on the host reference.
#include <cmath>
#include <numeric>

#include "core/throws.hpp"
#include "import/darknet_writer.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"

namespace clinfer::test::darknet {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using numbers = std::vector<double>;

auto near(const numbers& expected) {
  return testing::Pointwise(testing::DoubleNear(2e-5), expected);
}

numbers counting(int count) {
  numbers values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

// As many images as `pixels` fills. The result must not change when the layers are expanded for a plan.
std::vector<host_tensor> outputs_of(const topology& model, const numbers& pixels) {
  const auto& shape = std::get<input_layout>(model.get_nodes().front().definition).shape;
  tensor size{1, shape[1].size, shape[2].size, shape[3].size};
  size[0] = std::ssize(pixels) / size.count();
  const host_tensor input = host_tensor::from_reals(data_types::f32, size, pixels);
  std::vector<host_tensor> results = interpret(model, {input});
  const std::vector<host_tensor> planned = interpret_plan(model, {input});
  for (std::size_t index = 0; index < results.size(); ++index) {
    EXPECT_THAT(planned[index].reals(), near(results[index].reals()));
  }
  return results;
}

numbers run(const std::string& cfg, const numbers& pixels, const std::vector<float>& weights = {}) {
  return outputs_of(load_text(cfg, weights_file(weights)).description, pixels).front().reals();
}

TEST(DarknetLayers, ConvolutionMatchesAPlainLoop) {
  constexpr int height = 5;
  constexpr int width = 7;
  constexpr int filters = 4;
  // Shift, scale, mean and variance, then the weights of two groups with one channel each.
  std::vector<float> stored{0.1F, -0.2F, 0.3F, 0, 1, 2, -1, 0.5F, 0.5F, 0, -1, 1, 1, 4, 0.25F, 9};
  for (int index = 0; index < filters * 9; ++index) stored.push_back(std::cos(static_cast<float>(index)));
  numbers pixels = counting(2 * 2 * height * width);
  for (double& pixel : pixels) pixel = std::sin(pixel);

  numbers expected;
  for (int plane = 0; plane < 2 * filters; ++plane) {
    const int filter = plane % filters;
    for (int place = 0; place < height * 4; ++place) {
      double sum = 0;
      for (int tap = 0; tap < 9; ++tap) {
        const int y = place / 4 + (tap / 3 - 1) * 2;
        const int x = place % 4 * 2 + (tap % 3 - 1) * 2;
        if (y < 0 || y >= height || x < 0 || x >= width) continue;
        sum += stored[16 + filter * 9 + tap] * pixels[(plane / 2 * height + y) * width + x];
      }
      sum = stored[4 + filter] * (sum - stored[8 + filter]) / std::sqrt(stored[12 + filter] + 1e-5) +
            stored[filter];
      expected.push_back(sum > 0 ? sum : 0.1 * sum);
    }
  }
  EXPECT_THAT(
      run(net(2, height, width) + "[conv]\nfilters=4\nsize=3\ngroups=2\nstride_x=2\ndilation=2\npad=1\n"
                                  "padding=7\nbatch_normalize=1\nactivation=leaky",
          pixels, stored),
      near(expected));
}

TEST(DarknetLayers, ConvolutionsStoreTheirWeightsInSeveralWays) {
  const std::string two = "[convolutional]\nfilters=2\nactivation=linear\n";
  EXPECT_THAT(run(net(1, 1, 1) + "[convolutional]", {2}, {1, -1}), near({logistic(-1)}));
  EXPECT_THAT(run(net(2, 1, 1) + two, {1, 10}, {0, 0, 1, 2, 3, 4}), near({21, 43}));
  EXPECT_THAT(run(net(2, 1, 1) + two + "flipped=1", {1, 10}, {0, 0, 1, 2, 3, 4}), near({31, 42}));
  EXPECT_THAT(run(net(2, 1, 1) + two + two + "share_index=0", {1, 0}, {0, 1, 1, 2, 3, 4}), near({9, 20}));
  EXPECT_THAT(run(net(1, 1, 1) + two + "cbn=1\ndontloadscales=1", {1e-3}, {1, 2, 1, -1}),
              near({1 + std::sqrt(0.1), 2 - std::sqrt(0.1)}));
}

TEST(DarknetLayers, AntialiasingBlursAtTheStride) {
  EXPECT_THAT(run(net(1, 3, 3) + "[conv]\nstride=2\nantialiasing=1\nactivation=relu", counting(9), {0, 1}),
              near({12.0 / 16, 24.0 / 16, 48.0 / 16, 60.0 / 16}));
  EXPECT_THAT(run(net(1, 2, 4) + "[maxpool]\nstride=2\nantialiasing=2", counting(8)), near({5.5, 7}));
}

TEST(DarknetLayers, ConnectedKeepsItsStatisticsAfterItsWeights) {
  const std::string cfg = "[net]\ninputs=3\n[connected]\noutput=2\nactivation=linear\n";
  EXPECT_THAT(run(cfg + "batch_normalize=1", {1, 0, 2}, {1, -1, 1, 2, 3, 4, 5, 6, 2, 3, 1, 4, 9, 16}),
              near({5, 8}));
  const topology transposed = load_text(cfg, weights_file({1, -1, 1, 4, 2, 5, 3, 6}, 0, 1001)).description;
  EXPECT_THAT(outputs_of(transposed, {1, 0, 2}).front().reals(), near({8, 15}));
  EXPECT_THAT(run(net(2, 1, 2) + "[conn]\nactivation=linear", counting(4), {0, 1000, 100, 10, 1}),
              near({123}));
}

TEST(DarknetLayers, BatchNormStoresShiftScaleMeanAndVariance) {
  EXPECT_THAT(run(net(1, 1, 2) + "[batchnorm]", {3, 7}, {10, 2, 3, 16}), near({10, 12}));
}

TEST(DarknetLayers, PoolingSkipsItsPadding) {
  const numbers pixels{-1, -2, -3, -4, -5, -6};
  EXPECT_THAT(run(net(1, 2, 3) + "[maxpool]\nsize=2", pixels), near(pixels));
  EXPECT_THAT(run(net(1, 2, 3) + "[max]\nstride=2", pixels), near({-1, -3}));
  EXPECT_THAT(run(net(1, 2, 3) + "[maxpool]\nsize=3", pixels), near({-1, -1, -2, -1, -1, -2}));
  EXPECT_THAT(run(net(1, 2, 3) + "[maxpool]\nsize=2\npadding=0", pixels), near({-1, -2}));
  EXPECT_THAT(run(net(1, 2, 3) + "[local_avgpool]\nstride=2", pixels), near({-3, -4.5}));
  EXPECT_THAT(run(net(2, 1, 3) + "[avgpool]", pixels), near({-2, -5}));
  EXPECT_THAT(run(net(3, 1, 2) + "[maxpool]\nmaxpool_depth=1\nout_channels=2", {-5, -2, -3, -4, -1, -6}),
              near({-1, -2, -3, -4}));
}

TEST(DarknetLayers, RouteTakesAGroupFromEachLayer) {
  const std::string cfg = net(2, 1, 2) + "[empty]\n[upsample]\nstride=1\nscale=10\n[route]\nlayers=-1, 0\n";
  EXPECT_THAT(run(cfg, counting(4)), near({0, 10, 20, 30, 0, 1, 2, 3}));
  EXPECT_THAT(run(cfg + "groups=2\ngroup_id=1", counting(8)), near({20, 30, 2, 3, 60, 70, 6, 7}));
}

TEST(DarknetLayers, ShortcutAddsWhatBothShapesHave) {
  const std::string halves = net(2, 1, 1) + "[empty]\n[route]\nlayers=0\ngroups=2\ngroup_id=1\n";
  EXPECT_THAT(run(halves + "[shortcut]\nfrom=0", {1, 10, 2, 20}), near({11, 22}));
  EXPECT_THAT(run(halves + "[route]\nlayers=0\n[shortcut]\nfrom=1,0", {1, 10, 2, 20}),
              near({12, 20, 24, 40}));
  const std::string pooled = net(1, 2, 4) + "[empty]\n[maxpool]\nstride=2\n";
  EXPECT_THAT(run(pooled + "[shortcut]\nfrom=0", counting(8)), near({5, 9}));
  EXPECT_THAT(run(pooled + "[route]\nlayers=0\n[shortcut]\nfrom=1", counting(8)),
              near({5, 1, 9, 3, 4, 5, 6, 7}));
}

TEST(DarknetLayers, ShortcutWeighsItsTerms) {
  const std::string cfg =
      net(2, 1, 1) + "[empty]\n[upsample]\nstride=1\nscale=10\n[shortcut]\nfrom=0\nweights_type=";
  EXPECT_THAT(run(cfg + "per_channel", {1, 2}, {1, 2, 3, 4}), near({13, 48}));
  EXPECT_THAT(run(cfg + "per_feature\nweights_normalization=relu", {1, 0}, {-1, 2}),
              near({2.01 / 2.0011, 0}));
  const double small = std::exp(-1);
  EXPECT_THAT(run(cfg + "per_layer\nweights_normalization=softmax", {1, 0}, {1, 2}),
              near({(10 * small + 1) / (1.0001 + small), 0}));
}

TEST(DarknetLayers, UpsampleRepeatsOrSums) {
  EXPECT_THAT(run(net(1, 1, 2) + "[upsample]\nscale=2", {1, 3}), near({2, 2, 6, 6, 2, 2, 6, 6}));
  EXPECT_THAT(run(net(1, 2, 4) + "[upsample]\nstride=-2\nscale=0.5", counting(8)), near({5, 9}));
}

TEST(DarknetLayers, ReorgScramblesAsDarknetDoes) {
  EXPECT_THAT(run(net(2, 2, 2) + "[reorg3d]\nstride=2", counting(8)), near({0, 4, 1, 5, 2, 6, 3, 7}));
  EXPECT_THAT(run(net(8, 1, 1) + "[reorg]\nstride=2\nreverse=1", counting(8)),
              near({0, 2, 4, 6, 1, 3, 5, 7}));
  EXPECT_THAT(run(net(4, 2, 2) + "[reorg]\nstride=2", counting(16)),
              near({0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15}));
  EXPECT_THAT(run(net(16, 1, 1) + "[reorg3d]\nstride=2\nreverse=1", counting(16)),
              near({0, 4, 1, 5, 8, 12, 9, 13, 2, 6, 3, 7, 10, 14, 11, 15}));
}

TEST(DarknetLayers, ScalesTakeTheShapeOfTheirSource) {
  const std::string source = net(2, 1, 2) + "[empty]\n";
  EXPECT_THAT(run(source + "[avgpool]\n[scale_channels]\nfrom=0", counting(4)), near({0, 0.5, 5, 7.5}));
  EXPECT_THAT(run(source + "[maxpool]\nmaxpool_depth=1\n[scale_channels]\nfrom=-2\nscale_wh=1", counting(4)),
              near({0, 3, 4, 9}));
  EXPECT_THAT(run(source + "[sam]\nfrom=0\nactivation=relu6", counting(4)), near({0, 1, 4, 6}));
}

TEST(DarknetLayers, SoftmaxCutsTheFlatImageIntoGroups) {
  const double high = logistic(0.5);
  EXPECT_THAT(run(net(1, 2, 2) + "[softmax]\ngroups=2\ntemperature=2\n[cost]\ntype=sse", {0, 1, 5, 5}),
              near({1 - high, high, 0.5, 0.5}));
  EXPECT_THAT(run(net(2, 1, 2) + "[soft]\nspatial=1\n[dropout]\nprobability=.5", {0, 3, 0.5, 3}),
              near({1 - high, 0.5, high, 0.5}));
}

TEST(DarknetLayers, KnowsEveryActivationByName) {
  const std::vector<std::pair<std::string, numbers>> table{
      // clang-format off
      {"linear", {-1.5, 7}}, {"logistic", {0.182426, 0.999089}}, {"loggy", {-0.635149, 0.998178}},
      {"tanh", {-0.905148, 0.999998}}, {"relu", {0, 7}}, {"relu6", {0, 6}}, {"leaky", {-0.15, 7}},
      {"revleaky", {-0.15, 7}}, {"relie", {-0.015, 7}}, {"ramp", {-0.15, 7.7}}, {"elu", {-0.77687, 7}},
      {"selu", {-1.365814, 7.354907}}, {"gelu", {-0.100429, 7}}, {"plse", {0.3125, 1.03}}, {"stair", {-1, 3}},
      {"hardtan", {-1, 1}}, {"lhtan", {-0.0015, 1.006}}, {"swish", {-0.273638, 6.993623}},
      {"mish", {-0.2981, 6.999988}}, {"hard_mish", {-0.375, 7}}, {"normalize_channels", {0, 0.999986}},
      {"normalize_channels_softmax", {0.000203, 0.999796}},
      {"normalize_channels_softmax_maxval", {0.000203, 0.999697}},
      // clang-format on
  };
  for (const auto& [name, expected] : table) {
    EXPECT_THAT(run(net(2, 1, 1) + "[activation]\nactivation=" + name, {-1.5, 7}), near(expected)) << name;
  }
}

// Two images with two slots of two classes on a grid of 2x3.
class DarknetHeads : public testing::Test {
 protected:
  DarknetHeads() {
    for (double& pixel : pixels) pixel = std::sin(pixel);
  }

  // `decode` takes a slot's fields and its number. It gives the centre in its cell, the size as fractions,
  // the objectness and the classes.
  void expect_decoding(const std::string& head, numbers (*decode)(const numbers&, int)) const {
    numbers boxes;
    numbers objectness;
    numbers scores;
    for (int index = 0; index < 2 * 6 * 2; ++index) {
      const int slot = index % 2;
      const int column = index / 2 % 3;
      const int row = index / 6 % 2;
      numbers fields;
      for (int field = 0; field < 7; ++field) {
        fields.push_back(pixels[((index / 12 * 2 + slot) * 7 + field) * 6 + row * 3 + column]);
      }
      const numbers box = decode(fields, slot);
      boxes.insert(boxes.end(), {(column + box[0]) / 3, (row + box[1]) / 2, box[2], box[3]});
      objectness.push_back(box[4]);
      scores.insert(scores.end(), {box[4] * box[5], box[4] * box[6]});
    }
    const auto results = outputs_of(load_text(net(14, 2, 3) + head).description, pixels);
    EXPECT_EQ(results.at(2).shape(), (tensor{2, 12, 2}));
    EXPECT_THAT(results[0].reals(), near(boxes));
    EXPECT_THAT(results[1].reals(), near(objectness));
    EXPECT_THAT(results[2].reals(), near(scores));
  }

  numbers pixels = counting(2 * 14 * 6);
};

TEST_F(DarknetHeads, YoloDecodesItsMaskedAnchors) {
  expect_decoding("[yolo]\nclasses=2\nnum=3\nmask=2,0\nanchors=1,2, 9,9, 3\nscale_x_y=1.2",
                  [](const numbers& t, int slot) {
                    return numbers{1.2 * logistic(t[0]) - 0.1,
                                   1.2 * logistic(t[1]) - 0.1,
                                   std::exp(t[2]) * (slot == 0 ? 3 : 1) / 3,
                                   std::exp(t[3]) * (slot == 0 ? 0.5 : 2) / 2,
                                   logistic(t[4]),
                                   logistic(t[5]),
                                   logistic(t[6])};
                  });
}

TEST_F(DarknetHeads, YoloDecodesNewCoordinates) {
  expect_decoding("[yolo]\nclasses=2\nnum=2\nanchors=3,2,6,4\nscale_x_y=2\nnew_coords=1",
                  [](const numbers& t, int slot) {
                    return numbers{2 * t[0] - 0.5,
                                   2 * t[1] - 0.5,
                                   4 * t[2] * t[2] * (slot + 1),
                                   4 * t[3] * t[3] * (slot + 1),
                                   t[4],
                                   t[5],
                                   t[6]};
                  });
}

TEST_F(DarknetHeads, RegionDecodesSoftOrRawClasses) {
  const std::string head = "[region]\nclasses=2\nnum=2\ncoords=4\nanchors=3,2,6,4\n";
  expect_decoding(head + "softmax=1", [](const numbers& t, int slot) {
    return numbers{
        logistic(t[0]), logistic(t[1]),        std::exp(t[2]) * (slot + 1), std::exp(t[3]) * (slot + 1),
        logistic(t[4]), logistic(t[5] - t[6]), logistic(t[6] - t[5])};
  });
  expect_decoding(head + "classfix=-1", [](const numbers& t, int slot) {
    return numbers{logistic(t[0]),
                   logistic(t[1]),
                   std::exp(t[2]) * (slot + 1),
                   std::exp(t[3]) * (slot + 1),
                   t[4] < 0 ? 0 : logistic(t[4]),
                   t[5],
                   t[6]};
  });
}

TEST_F(DarknetHeads, AnchorsArePixelsForYoloAndCellsForRegion) {
  const std::string cfg =
      net(6, 2, 4) +
      "[avgpool]\n[yolo]\nclasses=1\nanchors=1,1\n[route]\nlayers=0\n[region]\nclasses=1\nanchors=1,2";
  EXPECT_THAT(run(cfg, numbers(48)), near({0.5, 0.5, 0.25, 0.5, 0.5, 0.5, 1, 2}));
}

TEST_F(DarknetHeads, GiveLaterLayersDarknetsOwnTensors) {
  const auto layer_of = [](const std::string& kind) {
    topology model = load_text(net(6, 1, 2) + "[" + kind + "]\nclasses=1").description;
    model.output(kind + "_0");
    return outputs_of(model, {0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0}).back().reals();
  };
  EXPECT_THAT(layer_of("yolo"), near({0.5, 0.5, 0.5, 0.5, 1, 2, 3, 4, 0.5, 0.5, 0.5, 0.5}));
  EXPECT_THAT(layer_of("region"), near({0, 0, 1, 3, 0.5, 0, 0, 0, 2, 4, 0.5, 0}));
}

TEST_F(DarknetHeads, TheLastDecidesTheKindOfSuppression) {
  const std::string cfg =
      net(6, 1, 1) + "letter_box=1\n[yolo]\nclasses=1\nnms_kind=diounms\n[yolo]\nclasses=1\nbeta_nms=0.9\n";
  EXPECT_TRUE(load_text(cfg).detection.letterbox);
  EXPECT_EQ(load_text(cfg).detection.distance_exponent, std::nullopt);
  EXPECT_EQ(load_text(cfg + "nms_kind=cornersnms").detection.distance_exponent, std::nullopt);
  EXPECT_EQ(load_text(cfg + "nms_kind=greedynms").detection.distance_exponent, 0.6F);
  EXPECT_EQ(load_text(cfg + "nms_kind=diounms").detection.distance_exponent, 0.9F);
}

const std::string doubler = net(1, 1, 1) + "[convolutional]\nactivation=linear\n";

TEST(DarknetFiles, AreReadAsPeopleKeepThem) {
  EXPECT_THAT(
      run("\xEF\xBB\xBF[net] # a, b\r\n; width=9\r\n width = 1\r\nheight=1.0\rchannels=+1\nmomentum=0,9\n\n"
          "=====\nthe first layer\n\t[ conv ]\nsize=\nfilters=1 ; one\nfilters=8\nxnor=0\nstopbackward=1\n"
          "activation = linear  # no, not leaky",
          {3}, {1, 2}),
      near({7}));
}

TEST(DarknetFiles, TakeBothHeadersAndExactlyTheirSize) {
  EXPECT_THAT(outputs_of(load_text(doubler, weights_file({1, 2}, 0, 1)).description, {3}).front().reals(),
              near({7}));
  EXPECT_THAT([] { load_text(doubler, weights_file({1, 2, 3})); },
              throws("has 32 bytes, but the layers need 28"));
  const std::string whole = weights_file({1, 2});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT([&] { load_text(doubler, whole.substr(0, size)); }, throws("the weights: the file")) << size;
  }
  EXPECT_THAT([] { load_text(doubler, "version https://git-lfs"); }, throws("Git LFS"));
}

TEST(DarknetFiles, FindTheirWeights) {
  const scratch_folder folder;
  const fs::path cfg = folder.write("mod\u00e8le 1.CFG", doubler);
  EXPECT_THAT([&] { load(cfg); }, throws("1.weights: cannot read the file"));
  folder.write("mod\u00e8le 1.WEIGHTS", weights_file({1, 2}));
  EXPECT_THAT(outputs_of(load(cfg), {3}).front().reals(), near({7}));
  const fs::path other = folder.write("other.backup", weights_file({0, 5}));
  EXPECT_THAT(outputs_of(load(cfg, other), {3}).front().reals(), near({15}));
  EXPECT_THAT([&] { load(folder.write("net.onnx", "x"), other); }, throws("takes no file of weights"));
}

TEST(DarknetFiles, TakeAnotherInputSize) {
  const topology model = load_text(doubler, weights_file({1, 2}), {.width = 3, .height = 2}).description;
  EXPECT_THAT(model.get_output_ids(), ElementsAre("convolutional_0"));
  EXPECT_EQ(outputs_of(model, counting(12)).front().shape(), (tensor{2, 1, 2, 3}));
  EXPECT_THAT([] { load_text(doubler, weights_file({1, 2}), {.width = 0}); },
              throws("1x1x0 is out of range"));
}

TEST(DarknetFiles, ListAllThatIsUnsupported) {
  const std::string message = message_of<unsupported>([] {
    load_text(net(1, 1, 1) +
              "[conv]\nxnor=1\nactivation=silu\nFilters=2\n[lstm]\n[conv]\nxnor=1\ndontload=1\n"
              "[region]\ntree=9k.tree\ncoords=5\n[yolo]\nnms_kind=soft");
  });
  EXPECT_THAT(message, AllOf(HasSubstr("[convolutional] with xnor=1 (line 5 and 1 more)"),
                             HasSubstr("activation=silu"), HasSubstr("Filters=2"),
                             HasSubstr("the layer [lstm] (line 9)"), HasSubstr("dontload=1"),
                             HasSubstr("tree=9k.tree"), HasSubstr("coords=5"), HasSubstr("nms_kind=soft")));
}

TEST(DarknetFiles, MayHaveCommentsInAnyEncoding) {
  EXPECT_THAT(run(doubler + "# Andr\xe9\n", {3}, {1, 2}), near({7}));
}

TEST(DarknetFiles, NameWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "no layer after [net]"},
      {"[conv", "line 5 has \"[conv\""},
      {"[convolution]", "line 5: [convolution] is no layer"},
      {"[conv]\nfilters=1.5", "layer 0, [conv] at line 5: filters has 1.5"},
      {"[conv]\nfilters=1e30", "expected a whole number"},
      {"letterbox=1\n[conv]", "spells it letter_box"},
      {"[conv]\nstride 4", "line 6 has \"stride 4\"; expected key=value"},
      {"[conv]\nactivation: linear", "expected key=value"},
      {"[conv]\nactivation=lin\xe9\n",
       "line 6 is not UTF-8 text: it has the byte 0xe9 after \"activation=lin\""},
      {"[conv]\nstride=0", "stride has 0"},
      {"[conv]\ngroups=4", "must divide the 6 channels"},
      {"[conv]\nsize=5", "does not fit"},
      {"[conv]\nsize=3\ndilation=2", "dilation needs"},
      {"[empty]\n[conv]\nshare_index=0", "must name a convolution"},
      {"[conv]\nfilters=16000000\nsize=16000001\npad=1", "spans more than"},
      {"[upsample]\nscale=1,5", "scale has \"1,5\""},
      {"[upsample]\nscale=nan", "expected a number"},
      {"[upsample]\nstride=0", "stride is 0"},
      {"[upsample]\nstride=60000", "out of range"},
      {"[route]", "layers is missing"},
      {"[route]\nlayers=-1", "no earlier layer"},
      {"[empty]\n[route]\nlayers=1", "no earlier layer"},
      {"[empty]\n[route]\nlayers=0;0", "layers has \"0;0\""},
      {"[empty]\n[upsample]\n[route]\nlayers=0,1", "differ in height or width"},
      {"[empty]\n[maxpool]\nstride_x=2\n[shortcut]\nfrom=0", "different ratios"},
      {"[empty]\n[scale_channels]\nfrom=0", "takes 6x1x1"},
      {"[reorg]\nstride=2", "whose square must divide"},
      {"[softmax]\ntemperature=0", "temperature has 0"},
      {"[yolo]", "need 25 channels"},
      {"[yolo]\nclasses=1\nmask=1", "mask has 1, but num is 1"},
      {std::string("\0", 1), "UTF-16"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { load_text(net(6, 4, 4) + fault.first); }, throws(fault.second)) << fault.first;
  }
  EXPECT_THAT([] { load_text("[conv]\n[net]"); }, throws("expected [net]"));
  EXPECT_THAT([] { load_text("[net]\nwidth=1\nchannels=1\n[conv]"); }, throws("height is missing"));
}

}  // namespace
}  // namespace clinfer::test::darknet

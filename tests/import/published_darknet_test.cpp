// Darknet's published .cfg files: their sizes, and their results on a device with random weights.
#include <cmath>
#include <numeric>

#include "core/memory_state.hpp"
#include "import/darknet_writer.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "passes/passes.hpp"
#include "support/harness.hpp"

namespace clinfer::test::darknet {
namespace {

namespace fs = std::filesystem;

struct published {
  std::string file;
  std::size_t layers;
  std::uintmax_t floats;
  std::string outputs;
};

void PrintTo(const published& network, std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  *stream << network.file;
}

// As Darknet's own parser counts them.
const std::vector<published> trained{
    {"models/MobileNetV2-YOLO-Fastest-voc-v2", 88, 209864, "73:75x10x10 87:75x20x20"},
    {"models/MobileNetV2-YOLOv3-Nano-coco", 80, 891070, "69:255x10x10 79:255x20x20"},
    {"models/yolo-fastest-1.1-xl", 131, 923486, "121:255x10x10 130:255x20x20"},
    {"models/yolo-fastest-1.1", 131, 346062, "121:255x10x10 130:255x20x20"},
    {"models/yolo-fastest-1.1_body", 131, 294396, "121:18x10x10 130:18x20x20"},
    {"models/yoloface-500k-v2", 96, 104624, "71:18x9x11 83:18x18x22 95:18x36x44"},
    {"models/yoloface-50k", 34, 11248, "33:18x7x7"},
};
const std::vector<published> untrained{
    {"cfg/alexnet", 15, 62378344, "13:1000x1x1"},
    {"cfg/darknet19", 27, 20856776, "25:1000x1x1"},
    {"cfg/enet-coco", 146, 4808270, "136:255x13x13 145:255x26x26"},
    // Darknet itself now aborts on this one, so its figures are clinfer's.
    {"cfg/resnet50", 70, 22825896, "68:1000x1x1"},
    {"cfg/yolov2-tiny", 16, 11237145, "15:425x13x13"},
    {"cfg/yolov2", 32, 50983561, "31:425x13x13"},
    {"cfg/yolov3-tiny-prn", 28, 4939758, "18:255x13x13 27:255x26x26"},
    {"cfg/yolov3-tiny", 24, 8858734, "16:255x13x13 23:255x26x26"},
    {"cfg/yolov3", 107, 62001757, "82:255x13x13 94:255x26x26 106:255x52x52"},
    {"cfg/yolov4-csp", 175, 52986205, "144:255x64x64 159:255x32x32 174:255x16x16"},
    {"cfg/yolov4-sam-mish-csp-reorg-bfm", 216, 61562973, "175:255x64x64 195:255x32x32 215:255x16x16"},
    {"cfg/yolov4-tiny", 38, 6062814, "30:255x13x13 37:255x26x26"},
    {"cfg/yolov4", 162, 64429405, "139:255x76x76 150:255x38x38 161:255x19x19"},
    {"cfg/yolov7-tiny", 99, 6241885, "90:255x52x52 94:255x26x26 98:255x13x13"},
};

// The shapes that the primitives' own rules give to a model's detection layers, or else to its output.
std::string output_shapes(const topology& model) {
  std::vector<primitive_id> ids;
  for (const topology::node& each : model.get_nodes()) {
    if (each.id == each.label && (each.id.starts_with("yolo_") || each.id.starts_with("region_")))
      ids.push_back(each.id);
  }
  if (ids.empty()) ids = model.get_output_ids();
  const auto& shape = std::get<input_layout>(model.get_nodes().front().definition).shape;
  const std::vector<passes::plan_input> inputs{
      {layout(data_types::f32, {1, shape[1].size, shape[2].size, shape[3].size})}};
  const graph planned =
      passes::expand_definitions(passes::drop_dead_nodes(from_topology(model, ids)), inputs, nullptr);
  std::string text;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    text += fmt::format("{}{}:{}", index > 0 ? " " : "", ids[index].substr(ids[index].find('_') + 1),
                        planned[planned.outputs[index]].value.shape.example().to_string().substr(2));
  }
  return text;
}

double root_mean_square(const host_tensor& values) {
  const std::vector<double> all = values.reals();
  return std::sqrt(std::inner_product(all.begin(), all.end(), all.begin(), 0.0) /
                   static_cast<double>(all.size()));
}

// The model with a random image and random parameters. Each product's weights are scaled to its input, or
// else a hundred layers would either overflow or forget the image.
class with_random_values {
 public:
  explicit with_random_values(const topology& model) {
    for (const topology::node& each : model.get_nodes()) {
      if (const auto* values = std::get_if<memory>(&each.definition)) {
        constants_.emplace(each.id, *values);
      } else if (const auto* image = std::get_if<input_layout>(&each.definition)) {
        const tensor shape{1, image->shape[1].size, image->shape[2].size, image->shape[3].size};
        ids_[each.id] = subject.input(subject.random(f32, shape, 0, 1));
      } else {
        add(each);
      }
    }
    for (const primitive_id& id : model.get_output_ids()) subject.output(ids_.at(id));
  }

  test_case subject;

 private:
  void add(const topology::node& node) {
    const auto& operation = std::get<primitive>(node.definition);
    std::vector<primitive_id> inputs;
    inputs.reserve(node.inputs.size());
    for (const primitive_id& id : node.inputs) {
      inputs.push_back(constants_.contains(id)
                           ? subject.constant(parameter(operation, inputs, constants_.at(id)))
                           : ids_.at(id));
    }
    ids_[node.id] = subject.add(operation, inputs);
  }

  // The input that follows `earlier`.
  host_tensor parameter(const primitive& operation, const std::vector<primitive_id>& earlier,
                        const memory& stored) {
    const tensor shape = stored.get_layout().size;
    if (std::holds_alternative<batch_norm>(operation)) {
      const bool is_variance_or_scale = earlier.size() == 2 || earlier.size() == 3;
      return is_variance_or_scale ? subject.random(f32, shape, 0.5, 1.5)
                                  : subject.random(f32, shape, -0.1, 0.1);
    }
    if (!std::holds_alternative<convolution>(operation) &&
        !std::holds_alternative<fully_connected>(operation)) {
      return to_host_tensor(stored);
    }
    if (earlier.size() == 2) return subject.random(f32, shape, -0.1, 0.1);
    const double terms = static_cast<double>(shape.count()) / static_cast<double>(shape[0]);
    const double bound = std::sqrt(3 / terms) / root_mean_square(subject.expected(earlier.front()));
    return subject.random(f32, shape, -bound, bound);
  }

  std::map<primitive_id, memory> constants_;
  std::map<primitive_id, primitive_id> ids_;
};

class Published : public testing::TestWithParam<published> {
 protected:
  void SetUp() override {
    if (data_ == nullptr) GTEST_SKIP() << "CLINFER_TEST_DATA is not set";
  }

  topology load_with_zeros(const darknet_options& options = {}) const {
    const scratch_folder folder;
    const fs::path zeros = folder.write("zeros.weights", weights_file({}));
    fs::resize_file(zeros, 20 + 4 * GetParam().floats);
    return load_darknet(fs::path(data_) / "darknet" / (GetParam().file + ".cfg"), zeros, options).description;
  }

 private:
  const char* data_ = std::getenv("CLINFER_TEST_DATA");
};

TEST_P(Published, HaveTheirSizes) {
  const topology model = load_with_zeros();
  const auto is_layer = [](const topology::node& each) {
    return each.id.find('_') < each.id.size() && each.id == each.label;
  };
  EXPECT_EQ(std::ranges::count_if(model.get_nodes(), is_layer), GetParam().layers);
  EXPECT_EQ(output_shapes(model), GetParam().outputs);
}

class Untrained : public Published {};

TEST_P(Untrained, MatchTheHostReference) {
  if (!runs_full_tests()) GTEST_SKIP() << "CLINFER_FULL_TESTS is not set";
  // A connected layer fixes the size of the image.
  const darknet_options size =
      GetParam().file == "cfg/alexnet" ? darknet_options{} : darknet_options{128, 64};
  test_case subject = with_random_values(load_with_zeros(size)).subject;
  for (const engine& device : engines()) EXPECT_TRUE(runs_right(subject, {device}, {.layers = 10}));

  // A fault in the first layers shows only if another image moves the result far beyond that tolerance.
  const topology& model = subject.description();
  const host_tensor other = subject.random(f32, subject.inputs().begin()->second.shape(), 0, 1);
  EXPECT_FALSE(is_close(interpret(model, {other}).back(), subject.expected(model.get_output_ids().back()),
                        f32, {.layers = 200}));
}

INSTANTIATE_TEST_SUITE_P(Trained, Published, testing::ValuesIn(trained));
INSTANTIATE_TEST_SUITE_P(Untrained, Published, testing::ValuesIn(untrained));
INSTANTIATE_TEST_SUITE_P(Networks, Untrained, testing::ValuesIn(untrained));

}  // namespace
}  // namespace clinfer::test::darknet

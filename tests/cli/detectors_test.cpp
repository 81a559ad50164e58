// Published detectors, held to what Darknet itself finds in photographs.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cli/image.hpp"
#include "clinfer/detect.hpp"

namespace clinfer::cli {
namespace {

namespace fs = std::filesystem;

// The table's rows that start with `key`.
std::vector<testing::Matcher<detection>> expected_rows(const fs::path& table, const std::string& key) {
  std::vector<testing::Matcher<detection>> rows;
  std::ifstream lines(table);
  EXPECT_TRUE(lines) << table;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    std::istringstream cells(line.substr(key.size()));
    detection box{};
    std::string name;
    std::getline(cells >> box.class_id >> std::ws, name, '\t') >> box.score >> box.cx >> box.cy >> box.w >>
        box.h;
    const auto about = [](float number) { return testing::FloatNear(number, 1e-3F); };
    rows.emplace_back(testing::FieldsAre(box.class_id, about(box.score), about(box.cx), about(box.cy),
                                         about(box.w), about(box.h)));
  }
  return rows;
}

class Detectors : public testing::TestWithParam<std::string> {};

TEST_P(Detectors, FindWhatDarknetFinds) {
  const char* data = std::getenv("CLINFER_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "CLINFER_TEST_DATA is not set";
  if (GetParam() != "yoloface-50k" && std::getenv("CLINFER_FULL_TESTS") == nullptr) {
    GTEST_SKIP() << "CLINFER_FULL_TESTS is not set";
  }
  const fs::path folder = fs::path(data) / "darknet";
  detector finder(engine(), load_darknet(folder / "models" / (GetParam() + ".cfg")));
  for (const std::string photo : {"photos/astronaut.png", "photos/chelsea.png"}) {
    const picture image = load_picture(folder / photo);
    const image_view view{image.pixels, static_cast<std::size_t>(image.width),
                          static_cast<std::size_t>(image.height)};
    for (const bool letterbox : {false, true}) {
      const std::string key = GetParam() + '\t' + photo + (letterbox ? "\tletterbox\t" : "\tstretch\t");
      EXPECT_THAT(finder.detect(view, {.letterbox = letterbox}),
                  testing::UnorderedElementsAreArray(expected_rows(folder / "reference-detections.tsv", key)))
          << key;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Published, Detectors,
                         testing::Values("yoloface-50k", "yoloface-500k-v2", "yolo-fastest-1.1",
                                         "yolo-fastest-1.1_body", "yolo-fastest-1.1-xl",
                                         "MobileNetV2-YOLO-Fastest-voc-v2", "MobileNetV2-YOLOv3-Nano-coco"));

}  // namespace
}  // namespace clinfer::cli

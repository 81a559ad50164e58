#include "clinfer/detect.hpp"

#include <cmath>

#include "core/throws.hpp"
#include "detect/images.hpp"
#include "detect/suppression.hpp"
#include "import/darknet_writer.hpp"

namespace clinfer::detect {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;
using testing::IsEmpty;
using testing::SizeIs;
using bytes = std::vector<std::uint8_t>;
using floats = std::vector<float>;

auto near(const floats& expected) {
  return testing::Pointwise(FloatNear(1e-6F), expected);
}

auto is_box(std::size_t class_id, float score, float cx, float cy, float w, float h) {
  const auto about = [](float number) { return FloatNear(number, 1e-5F); };
  return FieldsAre(class_id, about(score), about(cx), about(cy), about(w), about(h));
}

floats painted(const image_view& image, std::size_t planes, std::size_t width, std::size_t height,
               bool letterbox = false) {
  floats values(planes * width * height, -1);
  paint(image, {values, width, height}, letterbox);
  return values;
}

TEST(Images, StretchWithTheCornersAligned) {
  const bytes pixels{0, 51, 102, 255};
  const image_view image{pixels, 2, 2, pixel_format::grey};
  EXPECT_THAT(painted(image, 1, 3, 3), near({0, 0.1F, 0.2F, 0.2F, 0.4F, 0.6F, 0.4F, 0.7F, 1}));
  EXPECT_THAT(painted(image, 3, 1, 2), near({0, 0.4F, 0, 0.4F, 0, 0.4F}));
}

TEST(Images, LetterboxBetweenGreyBars) {
  const bytes pixels{0, 255};
  EXPECT_THAT(painted({pixels, 2, 1, pixel_format::grey}, 1, 2, 4, true),
              near({0.5, 0.5, 0, 1, 0.5, 0.5, 0.5, 0.5}));
  EXPECT_THAT(painted({pixels, 1, 2, pixel_format::grey}, 1, 3, 2, true), near({0.5, 0, 0.5, 0.5, 1, 0.5}));
  EXPECT_THAT(painted({bytes(100, 255), 100, 1, pixel_format::grey}, 1, 2, 2, true), near({1, 1, 0.5, 0.5}));
  EXPECT_THAT(on_image({0, 1, 0.25F, 0.375F, 0.5F, 0.25F}, {1, 0.5F}),
              is_box(0, 1, 0.25F, 0.25F, 0.5F, 0.5F));
}

TEST(Images, ComeInAnyPixelFormat) {
  const bytes pixels{255, 51, 0, 9, 9, 0, 102, 255, 9};
  EXPECT_THAT(painted({pixels, 1, 2, pixel_format::rgba, 5}, 3, 1, 2), near({1, 0, 0.2F, 0.4F, 0, 1}));
  EXPECT_THAT(painted({pixels, 1, 2, pixel_format::bgr, 5}, 3, 1, 2), near({0, 1, 0.2F, 0.4F, 1, 0}));
  EXPECT_THAT(painted({pixels, 1, 1}, 1, 1, 1), near({106.0F / 255}));
}

TEST(Images, MustHoldTheirPixels) {
  const bytes pixels(11);
  EXPECT_THAT([&] { painted({pixels, 2, 2}, 3, 1, 1); }, throws("has 11 bytes"));
  EXPECT_THAT([&] { painted({pixels, 0, 2}, 3, 1, 1); }, throws("0x2 pixels"));
  EXPECT_THAT([&] { painted({pixels, 2, 1, pixel_format::rgb, 5}, 3, 1, 1); }, throws("5 bytes apart"));
  EXPECT_THAT([&] { painted({pixels, 1, 3, pixel_format::rgb, SIZE_MAX}, 3, 1, 1); }, throws("too few"));
}

// Their intersection over union is 0.6, and their distance over their hull's diagonal, squared, is 1/41.
const floats two_boxes{0.375F, 0.5F, 0.5F, 0.5F, 0.5F, 0.5F, 0.5F, 0.5F};
const floats two_objects{0.9F, 1};

TEST(Suppression, WorksWithinEachClass) {
  const floats scores{0.8F, 0.3F, 0.25F, 0.7F, 0.9F, 0.25F};
  EXPECT_THAT(
      suppress({two_boxes, two_objects, scores}, {}, {}),
      ElementsAre(is_box(1, 0.9F, 0.5F, 0.5F, 0.5F, 0.5F), is_box(0, 0.8F, 0.375F, 0.5F, 0.5F, 0.5F)));
  EXPECT_THAT(suppress({two_boxes, two_objects, scores}, {.iou_threshold = 0.6F}, {}), SizeIs(4));
  EXPECT_THAT(suppress({two_boxes, two_objects, scores}, {.class_agnostic = true}, {}),
              ElementsAre(is_box(1, 0.9F, 0.5F, 0.5F, 0.5F, 0.5F), is_box(0, 0.7F, 0.5F, 0.5F, 0.5F, 0.5F)));
}

TEST(Suppression, LetsTheFirstOfEqualsWinAndTheDroppedHideNothing) {
  floats boxes = two_boxes;
  boxes.insert(boxes.end(), {0.625F, 0.5F, 0.5F, 0.5F});
  const floats ones(3, 1);
  EXPECT_THAT(suppress({boxes, ones, ones}, {}, {}),
              ElementsAre(is_box(0, 1, 0.375F, 0.5F, 0.5F, 0.5F), is_box(0, 1, 0.625F, 0.5F, 0.5F, 0.5F)));
}

TEST(Suppression, SubtractsTheDistanceOnTheImage) {
  const auto count = [](float limit, coverage covered) {
    return suppress({two_boxes, two_objects, two_objects, covered}, {.iou_threshold = limit}, 0.5F).size();
  };
  EXPECT_EQ(count(0.44F, {}), 1);  // 0.6 - sqrt(1/41) is 0.4438.
  EXPECT_EQ(count(0.45F, {}), 2);
  EXPECT_EQ(count(0.45F, {1, 0.5F}), 1);  // Now it is 0.6 - sqrt(1/89).
}

TEST(Suppression, RefusesWhatIsNotANumber) {
  EXPECT_THAT([] { suppress({two_boxes, two_objects, floats{1, NAN}}, {}, {}); }, throws("NaN"));
  EXPECT_THAT([] { suppress({floats(8, INFINITY), two_objects, two_objects}, {}, {}); },
              throws("not finite"));
}

TEST(Detector, FindsBoxesInEachImageOfABatch) {
  using namespace test::darknet;
  const engine device;
  detector finder(device, load_text(pixel_detector, pixel_detector_weights()));
  const bytes square{255, 204, 0, 0, 0, 0, 0, 0, 0, 255, 0, 255};
  const bytes wide{0, 0, 0, 255, 153, 0};
  const std::vector<image_view> images{{square, 2, 2}, {wide, 2, 1}};
  EXPECT_THAT(finder.detect(images, {.threshold = 0.5F, .letterbox = true}),
              ElementsAre(ElementsAre(is_box(1, 1, 0.75F, 0.75F, 0.5F, 0.5F),
                                      is_box(0, 0.8F, 0.25F, 0.25F, 0.5F, 0.5F)),
                          ElementsAre(is_box(0, 0.6F, 0.75F, 0, 0.5F, 1))));
  EXPECT_THAT(finder.detect(images).back(), ElementsAre(is_box(0, 0.6F, 0.75F, 0.25F, 0.5F, 0.5F),
                                                        is_box(0, 0.6F, 0.75F, 0.75F, 0.5F, 0.5F)));
  EXPECT_THAT(finder.detect(std::span<const image_view>()), IsEmpty());
  EXPECT_THAT([&] { finder.detect(images, {.threshold = 25}); }, throws("threshold is 25"));
  EXPECT_THAT([&] { detector(device, load_text(net(3, 1, 1) + "[avgpool]")); }, throws("detects nothing"));
  EXPECT_THAT([&] { detector(device, load_text(net(6, 1, 1) + "[yolo]\nclasses=1")); },
              throws("1 or 3 channels"));
}

TEST(Detector, RefusesResultsThatDoNotFitTogether) {
  const auto run = [](const tensor& boxes, const tensor& objectness, const tensor& scores) {
    model_package model{.description = {}, .detection = {.classes = 1}};
    model.description.input("image", {data_types::f32, {"batch", 3, 1, 1}});
    for (const auto& [id, shape] :
         {std::pair{"boxes", boxes}, {"objectness", objectness}, {"scores", scores}}) {
      model.description.data(id, memory::allocate({data_types::f32, shape}));
    }
    const bytes pixel{0, 0, 0};
    return detector(engine(), model).detect(image_view{pixel, 1, 1});
  };
  EXPECT_THAT(run({1, 2, 4}, {1, 2}, {1, 2, 1}), IsEmpty());
  EXPECT_THAT([&] { run({1, 1, 4}, {1, 2}, {1, 2, 1}); }, throws("boxes of 1x1x4"));
  EXPECT_THAT([&] { run({1, 0, 4}, {1, 0}, {1, 0, 1}); }, throws("objectness of 1x0"));
  EXPECT_THAT([&] { run({1, 2, 4}, {1, 2}, {1, 1, 1}); }, throws("scores of 1x1x1"));
}

}  // namespace
}  // namespace clinfer::detect

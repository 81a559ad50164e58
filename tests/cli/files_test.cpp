// What the commands make of images, inputs, labels and output names. None of it needs a device.
#include <stb_image_write.h>

#include <cmath>

#include "cli/classes.hpp"
#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "cli/support.hpp"
#include "clinfer/load.hpp"
#include "import/helpers.hpp"

namespace clinfer::cli {
namespace {

using namespace std::string_literals;
using enum data_types;
using test::message_of;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Ne;
using testing::Pointwise;
using numbers = std::vector<double>;

class Images : public testing::Test {
 protected:
  void write_png(int width, int channels, const std::vector<unsigned char>& pixels) {
    const int height = static_cast<int>(pixels.size()) / width / channels;
    ASSERT_NE(stbi_write_png(file.c_str(), width, height, channels, pixels.data(), 0), 0);
  }
  memory read(data_types type, std::vector<dimension> shape, const image_options& given = {}) const {
    return load_image(file, {type, std::move(shape)}, given);
  }
  numbers levels(std::vector<dimension> shape, const image_options& given = {}) const {
    return to_numbers(read(u8, std::move(shape), given));
  }
  std::string failure(std::vector<dimension> shape, const image_options& given = {}) const {
    return message_of<invalid_input>([&] { read(f32, shape, given); });
  }

  test::scratch_folder folder;
  std::filesystem::path file = folder / "image.PNG";
};

TEST_F(Images, ChannelsFollowTheInput) {
  write_png(2, 4, {10, 20, 30, 0, 200, 100, 50, 255});
  EXPECT_TRUE(is_image(file));
  EXPECT_THAT(levels({1, 3, 1, 2}), ElementsAre(10, 200, 20, 100, 30, 50));
  EXPECT_THAT(levels({"n", "h", "w", 3}), ElementsAre(10, 20, 30, 200, 100, 50));
  EXPECT_THAT(levels({1, 1, 2}), ElementsAre(18, 124));
  write_png(2, 1, {7, 9});
  EXPECT_THAT(levels({"n", "c", "h", "w"}), ElementsAre(7, 9, 7, 9, 7, 9));
}

TEST_F(Images, FloatsRunFrom0To1BeforeMeanAndDeviation) {
  write_png(1, 3, {0, 51, 255});
  EXPECT_THAT(to_numbers(read(f32, {1, 3, 1, 1})), Pointwise(DoubleNear(1e-6), numbers{0, 0.2, 1}));
  EXPECT_THAT(to_numbers(read(f32, {1, 3, 1, 1}, {.values = {.mean = {0.5}, .deviation = {0.5, 0.1, 2}}})),
              Pointwise(DoubleNear(1e-6), numbers{-1, -3, 0.25}));
}

TEST_F(Images, SixteenBitsAreKept) {
  // One grey pixel of 300.
  folder.write("image.PNG",
               "\x89\x50\x4e\x47\x0d\x0a\x1a\x0a\x00\x00\x00\x0d\x49\x48\x44\x52\x00\x00\x00\x01\x00\x00\x00"
               "\x01\x10\x00\x00\x00\x00\x6a\xee\x47\x16\x00\x00\x00\x0b\x49\x44\x41\x54\x78\x9c\x63\x60\xd4"
               "\x01\x00\x00\x31\x00\x2e\x2b\xf5\x8e\xd2\x00\x00\x00\x00\x49\x45\x4e\x44\xae\x42\x60\x82"s);
  EXPECT_THAT(to_numbers(read(f32, {1, 1, 1, 1})), ElementsAre(DoubleNear(300.0 / 65535, 1e-9)));
}

TEST_F(Images, JpegIsRead) {
  const std::vector<unsigned char> grey(64, 90);
  ASSERT_NE(stbi_write_jpg(file.c_str(), 8, 8, 1, grey.data(), 100), 0);
  EXPECT_THAT(levels({1, 3, 8, 8}), Each(90));
}

TEST_F(Images, BlueCanComeFirstAndWhiteBeAnyNumber) {
  write_png(1, 3, {0, 51, 255});
  EXPECT_THAT(to_numbers(read(f32, {1, 3, 1, 1},
                              {.values = {.mean = {5, 1, 0}, .reverses_channels = true, .white = 255}})),
              Pointwise(DoubleNear(1e-4), numbers{250, 50, 0}));
}

// The expected values are those of PIL's exif_transpose.
TEST_F(Images, PhotosAreTurnedUpright) {
  // Six flat squares, 1 2 3 above 4 5 6, which JPEG keeps exactly.
  std::vector<unsigned char> grey(std::size_t{24} * 16);
  for (std::size_t pixel = 0; pixel < grey.size(); ++pixel)
    grey[pixel] = 1 + pixel % 24 / 8 + pixel / 24 / 8 * 3;
  ASSERT_NE(stbi_write_jpg(file.c_str(), 24, 16, 1, grey.data(), 100), 0);
  const std::string jpeg = read_bytes(file);
  const std::vector<numbers> corners{{1, 3, 6}, {3, 1, 4}, {6, 4, 1}, {4, 6, 3},
                                     {1, 4, 6}, {4, 1, 3}, {6, 3, 1}, {3, 6, 4}};
  ASSERT_NE(stbi_write_png(file.c_str(), 24, 16, 1, grey.data(), 0), 0);
  const std::string png = read_bytes(file);
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif =
        "MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + std::string(6, '\0');
    const std::string named = "Exif\0\0"s + exif;
    // Nothing reads a chunk's checksum. It may stand before the pixels or after them.
    for (const std::string& bytes :
         {std::string(jpeg).insert(2, "\xff\xe1\0\x22"s + named),
          std::string(png).insert(33, "\0\0\0\32eXIf"s + exif + "none"),
          std::string(png).insert(png.size() - 12, "\0\0\0 eXIf"s + named + "none")}) {
      folder.write("image.PNG", bytes);
      const numbers found = levels({1, 1, "h", "w"});
      EXPECT_EQ((numbers{found.front(), found.at(orientation < 5 ? 23 : 15), found.back()}),
                corners.at(orientation - 1));
    }
  }
}

TEST_F(Images, BmpIsReadFromEitherEndButOnlyWhole) {
  const std::vector<unsigned char> pixels{1, 2, 3, 4, 5, 6};
  file = folder / "image.BMP";
  EXPECT_TRUE(is_image(file));
  ASSERT_NE(stbi_write_bmp(file.c_str(), 1, 2, 3, pixels.data()), 0);
  EXPECT_THAT(levels({"n", "h", "w", 3}), ElementsAre(1, 2, 3, 4, 5, 6));
  std::string bytes = read_bytes(file);
  folder.write("image.BMP", bytes.replace(22, 4, "\xfe\xff\xff\xff"));  // A height of -2.
  EXPECT_THAT(levels({"n", "h", "w", 3}), ElementsAre(4, 5, 6, 1, 2, 3));
  std::filesystem::resize_file(file, bytes.size() - 3);
  EXPECT_THAT(failure({"n", "h", "w", 3}), HasSubstr("cut short"));
}

// The expected values are PIL's.
TEST_F(Images, ResizingIsAntialiased) {
  write_png(7, 1, {0, 255, 30, 200, 90, 10, 160});
  EXPECT_THAT(levels({1, 1, 1, 3}), ElementsAre(116, 126, 81));
  EXPECT_THAT(levels({1, 1, 1, 3}, {.filter = resize_filter::bicubic}), ElementsAre(116, 124, 83));
  EXPECT_THAT(levels({1, 1, "h", "w"}, {.resize = "9x1"}),
              ElementsAre(0, 170, 155, 68, 200, 114, 46, 60, 160));
}

TEST_F(Images, ResizeScalesTheShorterSideAndCropTakesTheCentre) {
  write_png(5, 1, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  EXPECT_EQ(read(f32, {1, 1, "h", "w"}, {.resize = "3"}).get_layout().size, (tensor{1, 1, 3, 7}));
  EXPECT_THAT(levels({1, 1, 2, 2}, {.crop = "2"}), ElementsAre(2, 3, 7, 8));
  EXPECT_THAT(levels({1, 1, 2, 3}, {.resize = "2", .crop = "3x2"}), ElementsAre(1, 2, 3, 6, 7, 8));
}

TEST_F(Images, MistakesAreNamed) {
  EXPECT_THAT(failure({1, 3, 2, 2}), HasSubstr("No such file"));
  write_png(2, 1, {1, 2, 3, 4});
  EXPECT_THAT(failure({1, 784}), HasSubstr("1 or 3 channels"));
  EXPECT_THAT(failure({1, 3, 2, 2}, {.resize = "4"}), HasSubstr("4x4, but the model takes 2x2"));
  EXPECT_THAT(failure({1, 3, 2, 2}, {.resize = "4,4"}), HasSubstr("expected N or WxH"));
  EXPECT_THAT(failure({1, 3, 2, 2}, {.resize = "100000"}), HasSubstr("out of range"));
  EXPECT_THAT(failure({1, 3, 3, 3}, {.crop = "3"}), HasSubstr("cannot crop 3x3"));
  EXPECT_THAT(failure({1, 3, 2, 2}, {.values = {.mean = {0, 0}}}), HasSubstr("--mean has 2 values"));
  EXPECT_THAT(failure({1, 3, 2, 2}, {.values = {.deviation = {0}}}), HasSubstr("--std"));
  std::filesystem::resize_file(file, 45);
  EXPECT_THAT(failure({1, 3, 2, 2}), HasSubstr("cut short"));
}

class Inputs : public testing::Test {
 protected:
  Inputs() {
    model.input("ids", {i32, std::vector<dimension>{"batch", "length"}});
    model.input("a=b", {f16, std::vector<dimension>{"batch", "length"}});
  }
  std::string write(const std::string& name, data_types type, const numbers& values) {
    save_tensor(folder / name, from_numbers({type, {1, std::ssize(values)}}, values));
    return folder / name;
  }
  std::vector<named_input> make(std::vector<std::string> files, std::vector<std::string> shapes = {}) {
    options given;
    given.inputs = std::move(files);
    given.shapes = std::move(shapes);
    return make_inputs(model, given, missing_input::is_random);
  }
  std::string failure(const std::vector<std::string>& files, const std::vector<std::string>& shapes = {}) {
    return message_of<invalid_input>([&] { make(files, shapes); });
  }

  test::scratch_folder folder;
  topology model;
};

TEST_F(Inputs, FilesGoByNameThenInOrderAndChangeWidth) {
  const auto inputs = make({"a=b=" + write("reals.npy", f32, {0.5, -2}), write("k=v.npy", i64, {7, -8})});
  EXPECT_EQ(inputs.at(0).tensors.at(0).get_layout(), layout(i32, {1, 2}));
  EXPECT_THAT(to_numbers(inputs.at(0).tensors.at(0)), ElementsAre(7, -8));
  EXPECT_EQ(inputs.at(1).tensors.at(0).get_layout(), layout(f16, {1, 2}));
  EXPECT_THAT(to_numbers(inputs.at(1).tensors.at(0)), ElementsAre(0.5, -2));
}

TEST_F(Inputs, RandomOnesShareTheirSymbolsAndAreNeverZero) {
  for (const named_input& input : make({}, {"a=b=4x500"})) {
    EXPECT_EQ(input.tensors.at(0).get_layout().size, (tensor{4, 500}));
    EXPECT_THAT(to_numbers(input.tensors.at(0)), Each(Ne(0)));
  }
}

TEST_F(Inputs, WideNumbersKeepAllTheirDigits) {
  model = {};
  model.input("whole", layout(u64, {1, 1}));
  model.input("real", layout(f64, {1, 1}));
  const std::int64_t odd = (std::int64_t{1} << 62) + 1;
  save_tensor(folder / "odd.npy", memory::attach({i64, {1, 1}}, &odd, 1));
  const auto inputs = make({folder / "odd.npy", write("tenth.npy", f64, {0.1})});
  const auto whole = inputs.at(0).tensors.at(0).pointer<const std::uint64_t>();
  EXPECT_EQ(whole[0], 4611686018427387905U);
  EXPECT_THAT(to_numbers(inputs.at(1).tensors.at(0)), ElementsAre(0.1));
  EXPECT_THAT(failure({write("low.npy", i16, {-1})}), HasSubstr("-1 does not fit u64"));
}

TEST_F(Inputs, ASequenceTakesSeveralFilesAndAnOptionalOneNone) {
  model = {};
  input_layout wanted(f32, std::vector<dimension>{});
  wanted.is_sequence = wanted.is_optional = true;
  model.alias("list", model.input("s", wanted));
  const auto inputs = make({"s=" + write("a.npy", f64, {1}), "list=" + write("b.npy", f32, {2, 3})});
  ASSERT_EQ(inputs.at(0).tensors.size(), 2);
  EXPECT_EQ(inputs[0].tensors[0].get_layout(), layout(f32, {1, 1}));
  EXPECT_THAT(to_numbers(inputs[0].tensors[1]), ElementsAre(2, 3));
  EXPECT_TRUE(make({"s="}).at(0).tensors.empty());
  EXPECT_TRUE(make({}).empty());
  EXPECT_EQ(make({}, {"2x5"}).at(0).tensors.at(0).get_layout().size, (tensor{2, 5}));
}

TEST_F(Inputs, MistakesAreNamed) {
  const std::string ids = write("ids.npy", i32, {1});
  EXPECT_THAT(failure({write("big.npy", i64, {2147483648})}), HasSubstr("2147483648 does not fit i32"));
  EXPECT_THAT(failure({ids, write("big.npy", f32, {70000})}), HasSubstr("70000 does not fit f16"));
  EXPECT_THAT(failure({"idz=" + ids}), HasSubstr(R"(no input "idz"; its inputs are "ids", "a=b")"));
  EXPECT_THAT(failure({"ids=" + ids, "ids=" + ids}), HasSubstr("twice"));
  EXPECT_THAT(failure({ids, ids, ids}), HasSubstr("one too many"));
  EXPECT_THAT(failure({ids}, {"ids=1x2"}), HasSubstr("it holds i32 1x1"));
  EXPECT_THAT(failure({"photo.webp"}), HasSubstr("(.npy, .npz, .pb) or an image (.png, .jpg, .jpeg, .bmp)"));
  EXPECT_THAT(failure({}), HasSubstr("--shape ids="));
  EXPECT_THAT(failure({}, {"ids=1x"}), HasSubstr("expected sizes"));
  EXPECT_THAT(failure({}, {"ids=1x2x3"}), HasSubstr("is i32 [batch]x[length]"));
}

TEST(Labels, AreReadAsEditorsSaveThem) {
  const test::scratch_folder folder;
  for (const char* text : {"ant\nqueen bee", "ant\r\nqueen bee\r\n\r\n",
                           "\xEF\xBB\xBF"
                           "ant \rqueen bee\r \r"}) {
    EXPECT_THAT(read_labels(folder.write("labels", text)), ElementsAre("ant", "queen bee"));
  }
  const auto failure = [&](const std::string& text) {
    return message_of<invalid_input>([&] { read_labels(folder.write("labels", text)); });
  };
  EXPECT_THAT(failure("\xFF\xFE"
                      "a\0\n\0"s),
              HasSubstr("UTF-16"));
  EXPECT_THAT(failure("ant\r\nl'\xE2ne\r\n"), HasSubstr("labels: line 2 is not UTF-8"));
  EXPECT_THAT(failure("caf\xE9"), HasSubstr("line 1 is not UTF-8"));
  EXPECT_THAT(read_labels(folder.write("labels", "l'âne\n猫\n🐝")), ElementsAre("l'âne", "猫", "🐝"));
  EXPECT_THAT(failure("\n"), HasSubstr("no labels"));
}

prediction best_of(const numbers& scores, const std::vector<std::string>& labels = {}) {
  return top_classes(from_numbers({f32, {1, std::ssize(scores), 1, 1}}, scores), 9, labels).at(0).at(0);
}

TEST(Classes, GetASoftmaxUnlessTheyAreOne) {
  EXPECT_EQ(best_of({0.25, 0.75}).probability, 0.75);
  EXPECT_NEAR(best_of({1000, 1001, -INFINITY}).probability, 1 / (1 + std::exp(-1)), 1e-12);
  EXPECT_THROW(best_of({1, NAN}), invalid_input);
  EXPECT_THROW(top_classes(memory::allocate({f32, {1, 2, 3}}), 1, {}), invalid_input);
}

TEST(Classes, NeedALabelEach) {
  const auto failure = [](const std::vector<std::string>& labels) {
    return message_of<invalid_input>([&] { best_of({1, 2}, labels); });
  };
  EXPECT_EQ(best_of({1, 2}, {"", "ant", "", "bee"}).label, "bee");
  EXPECT_EQ(best_of({1, 2}, {"", "bee"}).label, "bee");
  EXPECT_THAT(failure({"ant"}), HasSubstr("the model has 2 classes"));
  EXPECT_THAT(failure({"label", "ant", "bee"}),
              HasSubstr(R"(3 labels, but the model has 2 classes; it runs from "label" to "bee")"));
  EXPECT_THAT(failure({"label", "", "ant", "bee"}), HasSubstr("3 labels on 4 lines"));
}

TEST(OutputFiles, HaveSafeAndDistinctNames) {
  EXPECT_THAT(file_names({"a/b", "a_b", "a:b", "../up", "é-1.0"}),
              ElementsAre("a_b_2.npy", "a_b.npy", "a_b_3.npy", ".._up.npy", "_-1.0.npy"));
}

}  // namespace
}  // namespace clinfer::cli

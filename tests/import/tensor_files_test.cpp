#include <sys/resource.h>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "core/memory_state.hpp"
#include "import/files.hpp"
#include "import/helpers.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test {
namespace {

using namespace std::string_literals;
using onnx::raw_bytes;
using testing::ElementsAre;
using testing::HasSubstr;

std::string npy(const std::string& type, const std::string& shape, const std::string& elements,
                const std::string& fortran_order = "False", char version = 1) {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + elements;
}

class TensorFiles : public testing::Test {
 protected:
  host_tensor read(const std::string& bytes, const std::string& name = "t.npy") {
    return to_host_tensor(load_tensor(folder.write(name, bytes)));
  }
  std::string failure(const std::string& bytes, const std::string& name = "t.npy") {
    return message_of<invalid_input>([&] { read(bytes, name); });
  }

  scratch_folder folder;
};

TEST_F(TensorFiles, EveryVersionIsRead) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_THAT(
        read(npy("<f4", "(2,)", raw_bytes(std::vector{1.5F, -2.0F}), "False", version), "T.NPY").reals(),
        ElementsAre(1.5, -2));
  }
}

TEST_F(TensorFiles, FortranOrderBecomesRowMajor) {
  const host_tensor values = read(npy("|u1", "(2, 3, 2)", "\0\6\2\x8\4\xA\1\7\3\x9\5\xB"s, "True"));
  EXPECT_EQ(values.shape(), (tensor{2, 3, 2}));
  EXPECT_THAT(values.integers(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(TensorFiles, OtherWidthsAndByteOrdersAreConverted) {
  const host_tensor doubles = read(npy(">f8", "(1,)", "\x3F\xF8\0\0\0\0\0\0"s));
  EXPECT_EQ(doubles.type(), data_types::f32);
  EXPECT_THAT(doubles.reals(), ElementsAre(1.5));
  EXPECT_THAT(read(npy(">i2", "(2,)", "\xFF\xFE\1\0"s)).integers(), ElementsAre(-2, 256));
  EXPECT_THAT(read(npy("<u4", "(1L,)", "\xFF\xFF\xFF\xFF")).integers(), ElementsAre(4294967295));
  EXPECT_THAT(failure(npy("<u8", "(1,)", std::string(8, '\xFF'))), HasSubstr("does not fit i64"));
}

TEST_F(TensorFiles, WhatIsSavedLoadsAgain) {
  using enum data_types;
  for (const data_types type : {i8, u8, f16, f32, i32, i64, boolean, i16, u16, u32, u64, f64}) {
    for (const tensor& shape : {tensor{}, tensor{0, 3}, tensor{5}, tensor{2, 1, 3}}) {
      host_tensor values(type, shape);
      for (std::int64_t index = 0; index < values.count(); ++index) values.set_integer(index, 2 - index);
      save_tensor(folder / "t.npy", to_memory(values));
      const host_tensor loaded = to_host_tensor(load_tensor_as_stored(folder / "t.npy"));
      EXPECT_EQ(loaded.description(), values.description());
      EXPECT_EQ(loaded.reals(), values.reals());
    }
  }
}

TEST_F(TensorFiles, Bfloat16IsSavedAsFloat) {
  save_tensor(folder / "t.npy", to_memory(host_tensor::scalar(data_types::bf16, 3.143)));
  const host_tensor loaded = to_host_tensor(load_tensor_as_stored(folder / "t.npy"));
  EXPECT_EQ(loaded.type(), data_types::f32);
  EXPECT_THAT(loaded.reals(), ElementsAre(3.140625));
}

TEST_F(TensorFiles, AnyFormatIsSavedAsNumPyWouldSaveIt) {
  const std::vector<float> interleaved{1, 3, 2, 4};
  save_tensor(folder / "t.npy", memory::attach({data_types::f32, format::byxf, {1, 2, 1, 2}},
                                               interleaved.data(), interleaved.size()));
  std::string header = "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2, 1, 2), }"s;
  header.resize(127, ' ');
  EXPECT_EQ(contents_of(folder / "t.npy"), header + '\n' + raw_bytes(std::vector<float>{1, 2, 3, 4}));
}

TEST_F(TensorFiles, AFailedWriteIsReported) {
  const memory values = memory::allocate({data_types::f32, {1}});
  EXPECT_THAT(message_of<invalid_input>([&] { save_tensor(folder / "absent/t.npy", values); }),
              HasSubstr("No such file"));
}

TEST_F(TensorFiles, CutShortAtAnyLengthAreRefused) {
  const std::string array = npy("<f4", "(2,)", raw_bytes(std::vector{1.5F, -2.0F}));
  for (std::size_t length = 1; length < array.size(); ++length) {
    EXPECT_THAT(failure(array.substr(0, length)), HasSubstr("cut short")) << "at " << length;
  }
  const std::string proto = onnx::float_tensor("t", {2}, {1.5, -2});
  EXPECT_THAT(read(proto, "t.pb").reals(), ElementsAre(1.5, -2));
  for (std::size_t length = 1; length < proto.size(); ++length) {
    EXPECT_THAT(failure(proto.substr(0, length), "t.pb"), HasSubstr("cut short")) << "at " << length;
  }
}

TEST_F(TensorFiles, WrongOnesAreNamed) {
  EXPECT_THAT(failure(""), HasSubstr("empty"));
  EXPECT_THAT(failure("1,2,3\n"), HasSubstr("not a NumPy array"));
  EXPECT_THAT(failure("1,2,3\n", "t.csv"), HasSubstr("expected .npy or .pb"));
  EXPECT_THAT(failure("PK\3\4"), HasSubstr(".npz"));
  EXPECT_THAT(failure(npy("|O", "(1,)", "")), HasSubstr(R"(the type "|O")"));
  EXPECT_THAT(failure(npy("<c8", "(0,)", "")), HasSubstr(R"(the type "<c8")"));
  EXPECT_THAT(failure(npy("<f4", "(a,)", "")), HasSubstr("expected a dimension"));
  EXPECT_THAT(failure(npy("<f4", "(-1,)", "")), HasSubstr("negative"));
  EXPECT_THAT(failure(npy("<f4", "(2147483648,)", "")), HasSubstr("0 bytes came"));
  EXPECT_THAT(failure(npy("<f4", "(0,)", "", "False", 4)), HasSubstr("version 4"));
}

TEST(MappedFiles, NoticeAChangeOrKeepTheirBytesHoweverManyAreOpen) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit few{128, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  const scratch_folder folder;
  const std::string contents(10'000, 'a');
  std::vector<mapped_file> files;
  for (int number = 0; number < 200; ++number) {
    files.emplace_back(folder.write("weights", contents));
    std::filesystem::rename(folder / "weights", folder / std::to_string(number));
    folder.write(std::to_string(number), "shorter");
  }
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  EXPECT_THAT(message_of<invalid_input>([&] { files.front().require_unchanged(); }),
              HasSubstr("has changed"));
  files.back().require_unchanged();
  files.back().evict(files.back().bytes());
  EXPECT_EQ(files.back().bytes(), contents);
}

}  // namespace
}  // namespace clinfer::test

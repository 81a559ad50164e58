// The real program. Few of these tests build kernels, since each process that does costs PoCL a second.
#include <fmt/core.h>
#include <stb_image_write.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "cli/draw.hpp"
#include "cli/support.hpp"
#include "clinfer/saved_model.hpp"
#include "import/darknet_writer.hpp"
#include "import/helpers.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct outcome {
  int status;  // -1 after a signal.
  std::string output;
  std::string errors;
};

// Works in a folder with net.onnx, which gives relu(x + (1, 0, -1)), and an input for it in x.npy.
class Program : public testing::Test {
 protected:
  Program() {
    write("net.onnx", {.inputs = {value("x", f32, {"batch", 3})},
                       .initializers = {float_tensor("bias", {3}, {1, 0, -1})},
                       .nodes = {node("Add", {"x", "bias"}, {"sum"}, {}, "shift"),
                                 node("Relu", {"sum"}, {"out/0"}, {}, "rectify")},
                       .outputs = {value("out/0", f32)}});
    write("x.npy", {data_types::f32, {2, 3}}, {1, 3, -5, -1, 0, 2});
  }

  void write(const std::string& name, const model& source) { folder.write(name, source.bytes()); }
  void write(const std::string& name, const layout& description, const std::vector<double>& numbers) {
    save_tensor(folder / name, cli::from_numbers(description, numbers));
  }
  std::vector<double> read(const std::string& name) { return cli::to_numbers(load_tensor(folder / name)); }

  // `arguments` are a shell's, and `environment` is those of env(1).
  outcome call(const std::string& arguments, const std::string& environment = "") {
    const fs::path program = fs::canonical("/proc/self/exe").replace_filename("clinfer");
    const fs::path script = folder.write(
        "call.sh", fmt::format("cd '{}' && exec env {} '{}' >output 2>errors {}", (folder / "").string(),
                               environment, program.string(), arguments));
    const int result = std::system(fmt::format("exec bash '{}'", script.string()).c_str());
    return {WIFEXITED(result) ? WEXITSTATUS(result) : -1, contents_of(folder / "output"),
            contents_of(folder / "errors")};
  }

  std::string output_of(const std::string& arguments) {
    const outcome result = call(arguments);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result.output;
  }

  void expect_failure(int status, const std::string& arguments, const std::string& cause,
                      const std::string& environment = "") {
    SCOPED_TRACE(arguments);
    const outcome result = call(arguments, environment);
    EXPECT_EQ(result.status, status);
    EXPECT_THAT(result.errors, HasSubstr(cause));
    EXPECT_THAT(result.output, IsEmpty());
  }

  scratch_folder folder;
};

TEST_F(Program, TellsItsVersionAndUsage) {
  EXPECT_THAT(output_of("--version"), ContainsRegex("^clinfer [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
  EXPECT_THAT(output_of("bench --help"), HasSubstr("--profile"));
}

TEST_F(Program, TestsADeviceWithOneFamily) {
  const std::string report = output_of("selftest --family recurrence");
  EXPECT_THAT(report, AllOf(ContainsRegex("passed +recurrence +LSTM +f32"),
                            HasSubstr("The device passes: 1 passed, 0 failed")));
  EXPECT_THAT(output_of("selftest --family recurrence --json"), HasSubstr(R"("ok": true)"));
  expect_failure(2, "selftest --family none", R"(there is no family "none" to check here, only ")");
}

TEST_F(Program, PrintsAndSavesSequencesAndAbsentValues) {
  topology net;
  input_layout list(data_types::f32, std::vector<dimension>{});
  list.is_sequence = true;
  net.output(net.add("y", sequence_erase{}, {net.input("s", list)}));
  net.output(net.add("nothing", absent{}, {}));
  save(folder / "list.clinfer", model_package{net});
  write("short.npy", {data_types::f32, {1}}, {7});
  const std::string command = "run list.clinfer -i s=x.npy -i s=short.npy -i s=x.npy";
  EXPECT_THAT(output_of(command + " -o out"),
              AllOf(HasSubstr("y: a sequence of 2\n"), HasSubstr("  1: f32 1 [7] -> out/y@1.npy\n"),
                    HasSubstr("nothing: absent\n")));
  EXPECT_EQ(read("out/y@0.npy"), read("x.npy"));
  EXPECT_FALSE(fs::exists(folder / "out/nothing.npy"));
  EXPECT_THAT(output_of(command + " --json"),
              AllOf(HasSubstr(R"("sequence": [)"), HasSubstr(R"("absent": true)")));
  expect_failure(2, "run list.clinfer -i s=out/y@0.npy -i s=x.npy -o out", "would overwrite");
}

// Its likeliest token is the sum of all so far, modulo 11.
TEST_F(Program, GeneratesTokens) {
  topology net;
  const auto past = net.input("past", {data_types::i64, {"batch", "past"}});
  net.output(net.add("present", concatenation{1},
                     {past, net.input("input_ids", {data_types::i64, {"batch", "n"}})}));
  net.add("sums", cumulative_sum{}, {"present"});
  net.data("eleven", cli::from_numbers({data_types::i64, {1}}, std::vector{11.0}));
  net.output(
      net.add("logits", one_hot{11}, {net.add("token", eltwise{eltwise_mode::mod}, {"sums", "eleven"})}));
  save(folder / "sums.clinfer", model_package{net});
  EXPECT_EQ(output_of("generate sums.clinfer --ids 1,2 --ids 2,2,2 --max-tokens 4 --stop 2"),
            "3,6,1,2\n6,1,2\n");
  EXPECT_THAT(
      output_of("generate sums.clinfer --ids 1,2 --ids 2,2 --context 5 --runs 2 --profile --json"),
      AllOf(HasSubstr(R"("prompt_tokens": 4)"), HasSubstr(R"("tokens_per_s")"), HasSubstr("token_choice")));
  expect_failure(2, "generate sums.clinfer --ids 1,x", "expected token ids");
  expect_failure(2, "generate sums.clinfer --ids 1,2,3 --context 2", "context holds 2");
  expect_failure(2, "generate sums.clinfer", "needs --ids");
}

TEST_F(Program, FeedsAnInitializerThatIsListedAsAnInput) {
  write("fed.onnx", {.inputs = {value("x", f32, {"batch", 3}), value("bias", f32, {3})},
                     .initializers = {float_tensor("bias", {3}, {1, 0, -1})},
                     .nodes = {node("Add", {"x", "bias"}, {"y"})}});
  write("bias.npy", {data_types::f32, {3}}, {10, 20, 30});
  EXPECT_THAT(output_of("run fed.onnx -i x.npy -i bias=bias.npy"), HasSubstr("[11, 23, 25, 9, 20, 32]"));
}

TEST_F(Program, BadUsageExitsWith2) {
  expect_failure(2, "", "expected a command");
  expect_failure(2, "dance", "dance");
  expect_failure(2, "run", "model is required");
  expect_failure(2, "run net.onnx", R"(the input "x" (f32 [batch]x3) has no file)");
  expect_failure(2, "run net.onnx -i x.npy --precision f8", "f8");
  expect_failure(2, "run net.onnx -i x.npy --top -1", "--top");
  expect_failure(2, "bench net.onnx --runs 0", "--runs");
  folder.write("wide.json", std::string("\xFF\xFE{\0}\0", 6));
  expect_failure(2, "inspect net.onnx --tuning wide.json", "wide.json: the file is not UTF-8");
}

TEST_F(Program, BadFilesExitWith2) {
  folder.write("half.onnx", contents_of(folder / "net.onnx").substr(0, 40));
  folder.write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n");
  write("loop.onnx", {.nodes = {node("Neg", {"y"}, {"z"}), node("Neg", {"z"}, {"y"})}});
  expect_failure(2, "inspect absent.onnx", "absent.onnx: cannot read the file: No such file");
  expect_failure(2, "inspect half.onnx", "half.onnx: the file is cut short");
  expect_failure(2, "inspect pointer.onnx", "Git LFS pointer");
  expect_failure(2, "inspect loop.onnx", "cycle");
}

TEST_F(Program, AWrongShapeOrTypeExitsWith2) {
  write("wide.npy", {data_types::f32, {1, 4}}, {1, 2, 3, 4});
  write("whole.npy", {data_types::i64, {1, 3}}, {1, 2, 3});
  write("clash.onnx",
        {.inputs = {value("x", f32, {2, 3})}, .nodes = {node("MatMul", {"x", "x"}, {"y"}, {}, "square")}});
  expect_failure(2, "run net.onnx -i wide.npy",
                 R"(wide.npy: it holds f32 1x4, but the input "x" is f32 [batch]x3)");
  expect_failure(2, "run net.onnx -i x=whole.npy", "it holds i64 1x3");
  expect_failure(2, "run clash.onnx -i x.npy", "square");
}

TEST_F(Program, UnknownOperatorsAreAllListedAndExitWith3) {
  write("odd.onnx", {.inputs = {value("x", f32, {1})},
                     .nodes = {node("Foo", {"x"}, {"z"}), node("Bar", {"z"}, {"y"}, {}, "\x1b[2J")}});
  expect_failure(3, "inspect odd.onnx",
                 "  the operator Bar (node \" [2J\")\n  the operator Foo (node \"z\")\n");
}

TEST_F(Program, AMissingDeviceExitsWith4) {
  expect_failure(4, "run net.onnx -i x.npy --device opencl:99", "opencl:99");
  expect_failure(4, "run net.onnx -i x.npy", "opencl:98", "CLINFER_DEVICE=opencl:98");
}

TEST_F(Program, SaysWhenThereIsNoDriver) {
  fs::create_directory(folder / "vendors");
  const std::string environment =
      "-u OCL_ICD_FILENAMES -u CLINFER_DEVICE OCL_ICD_VENDORS=vendors CUDA_VISIBLE_DEVICES=-1 "
      "HIP_VISIBLE_DEVICES=-1 CLINFER_SIMULATE='no device'";
  expect_failure(4, "run net.onnx -i x.npy", "OpenCL driver", environment);
  const outcome listing = call("devices --json", environment);
  EXPECT_EQ(listing.status, 0);
  EXPECT_EQ(listing.output, "[]\n");
  for (const char* back_end : {"OpenCL driver", "CUDA: ", "HIP: "})
    EXPECT_THAT(listing.errors, HasSubstr(back_end));
}

TEST_F(Program, NeedsNeitherTheLoaderNorClblast) {
  // The search for a library ends at a file of its name, even if that cannot be loaded.
  folder.write("libOpenCL.so.1", "");
  folder.write("libclblast.so.1", "");
  const std::string without = "-u CLINFER_DEVICE LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH";
  EXPECT_EQ(call("run net.onnx -i x.npy --device opencl:0 -o results", without).status, 0);
  EXPECT_THAT(read("results/out_0.npy"), ElementsAre(2, 3, 0, 0, 0, 1));
  EXPECT_THAT(call("devices", without).output, testing::Not(HasSubstr("clblast")));
  expect_failure(4, "run net.onnx -i x.npy --device opencl:0", "pip install \"clinfer[cpu]\"",
                 without + " OCL_ICD_FILENAMES= OCL_ICD_VENDORS=.");
}

TEST_F(Program, ListsDevices) {
  EXPECT_THAT(
      output_of("devices --json"),
      ContainsRegex("\"id\": \"opencl:0\",\n *\"name\": \".+\",\n *\"type\": \"(gpu|cpu|accelerator)\""));
}

TEST_F(Program, SurvivesAnOutputThatTakesNothing) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  EXPECT_EQ(call(fmt::format("devices >&{}", ends[1])).status, 0);
  close(ends[1]);
  expect_failure(2, "devices >/dev/full", "cannot write to standard output");
  expect_failure(2, "--version >/dev/full", "cannot write to standard output");
}

TEST_F(Program, RunWritesOutputsAndPrintsClasses) {
  folder.write("labels.txt", "ant\r\nbumble bee\r\ncat\r\n");
  const outcome result = call("run net.onnx -i x.npy -o results/today --top 2 --labels labels.txt");
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(read("results/today/out_0.npy"), ElementsAre(2, 3, 0, 0, 0, 1));
  EXPECT_EQ(result.output, R"(item 0:
1  bumble bee  0.7054
0  ant         0.2595
item 1:
2  cat  0.5761
0  ant  0.2119
)");
}

TEST_F(Program, RunNotesAFallBackToTheCpuAndTakesShapesFromInputs) {
  write("fold.onnx", {.inputs = {value("x", f32, {2, 3}), value("shape", i64, {1})},
                      .nodes = {node("Reshape", {"x", "shape"}, {"y"})}});
  write("shape.npy", {data_types::i32, {1}}, {-1});
  const outcome result = call("run fold.onnx -i shape=shape.npy -i x.npy", "-u CLINFER_DEVICE");
  EXPECT_EQ(result.output, "y: f32 6 [1, 3, -5, -1, 0, 2]\n");
  const bool has_gpu = output_of("devices").find("(gpu)") != std::string::npos;
  EXPECT_EQ(result.errors.find("using the CPU device") == std::string::npos, has_gpu) << result.errors;
}

TEST_F(Program, U8ImagesAreCompiledIntoAModel) {
  write("image.onnx", {.inputs = {value("x", f32, {1, 3, 1, 2})},
                       .nodes = {node("Neg", {"x"}, {"y"})},
                       .outputs = {value("y", f32)}});
  write("pixels.npy", {data_types::u8, {1, 1, 2, 3}}, {1, 2, 3, 4, 5, 6});
  output_of("compile image.onnx --u8-images --range 255 --mean 10,20,30 --bgr -o image.clinfer");
  output_of("run image.clinfer -i pixels.npy -o .");
  EXPECT_THAT(read("y.npy"), ElementsAre(7, 4, 18, 15, 29, 26));
  expect_failure(2, "inspect image.onnx --u8-input z", "\"z\" is no input");
  expect_failure(2, "inspect net.onnx --u8-images", "no input of floats with 1 or 3 channels");
}

TEST_F(Program, BenchReportsItsTimesAndWritesWhatItTimed) {
  const std::string report =
      output_of("bench net.onnx -i x.npy -o timed --runs 3 --warmup 1 --profile --json");
  EXPECT_THAT(read("timed/out_0.npy"), ElementsAre(2, 3, 0, 0, 0, 1));
  EXPECT_THAT(report,
              AllOf(ContainsRegex(R"("device": "[a-z]+:[0-9]")"), HasSubstr(R"("precision": "f32")"),
                    HasSubstr(R"("launches": 1,)"), HasSubstr(R"("runs": 3,)"), HasSubstr("gflop_per_s")));
  for (const char* key : {"median_ms", "host_to_host_ms", "overlapped_ms", "build_ms", "device_bytes"}) {
    EXPECT_THAT(report, ContainsRegex(fmt::format("\"{}\": [0.]*[1-9]", key)));
  }
  EXPECT_THAT(report, ContainsRegex("\"kernels_(built|cached)\": 1,"));
}

TEST_F(Program, InspectShowsWhatWasFused) {
  EXPECT_THAT(output_of("inspect net.onnx --shape x=2x3"),
              AllOf(ContainsRegex("f32 .* 2x3 +shift, rectify\n"), ContainsRegex("output +out/0: f32 2x3\n"),
                    ContainsRegex("launches +1\n")));
  EXPECT_THAT(
      output_of("inspect net.onnx --no-optimize --json"),
      AllOf(HasSubstr(R"("launches": 2,)"), HasSubstr(R"("compute_type": "f32")"), HasSubstr(R"("shift")")));
}

TEST_F(Program, InspectShowsThePassesAndTheKernelsPassedOver) {
  EXPECT_THAT(output_of("inspect net.onnx --shape x=2x3 --ir"),
              AllOf(HasSubstr("step 0 over [batch]x3"), HasSubstr("guard 2 <= batch")));
  EXPECT_THAT(output_of("inspect net.onnx --shape x=2x3 --ir-after fuse"), HasSubstr("ends the group"));
  expect_failure(2, "inspect net.onnx --shape x=2x3 --ir-after melt", "the passes are import, ");
  write("product.onnx", {.inputs = {value("x", f32, {8, 8})}, .nodes = {node("MatMul", {"x", "x"}, {"y"})}});
  EXPECT_THAT(output_of("inspect product.onnx --why"), ContainsRegex("1 +matrix-vector +it "));
}

TEST_F(Program, BenchWritesATraceAndInspectAPicture) {
  write("odd.onnx",
        {.inputs = {value("x", f32, {2, 3})}, .nodes = {node("Relu", {"x"}, {"y"}, {}, "a\"><b>&\n")}});
  output_of("bench odd.onnx --runs 2 --trace trace.json");
  EXPECT_THAT(
      contents_of(folder / "trace.json"),
      AllOf(HasSubstr("traceEvents"), HasSubstr(R"("name": "a\"><b>&\n")"), HasSubstr(R"("ph": "X")")));
  output_of("inspect odd.onnx --dot plan.dot");
  EXPECT_THAT(contents_of(folder / "plan.dot"),
              AllOf(HasSubstr("a&#34;&#62;&#60;b&#62;&#38; <"), HasSubstr("input0 -> step0;"),
                    HasSubstr("step0 -> output0;")));
  expect_failure(2, "inspect odd.onnx --dot none/plan.dot", "none/plan.dot: cannot write");
}

TEST_F(Program, ACompiledFileStartsWithoutBuildingAndKeepsItsSettings) {
  EXPECT_THAT(output_of("compile net.onnx -o net.clinfer --shape 2x3 --precision f16"),
              ContainsRegex("[12] kernels"));
  EXPECT_THAT(output_of("bench net.clinfer --no-cache --runs 1 --json"),
              AllOf(HasSubstr(R"("kernels_built": 0,)"), HasSubstr(R"("precision": "f16")"),
                    ContainsRegex("\"shape\": \\[\n *2,")));
  // Its one or two kernels are built again. Each self-check adds its own, and Hopper has four.
  EXPECT_THAT(output_of("bench net.clinfer --no-cache --runs 1 --json --untrusted"),
              ContainsRegex(R"("kernels_built": [1-6],)"));
  EXPECT_EQ(output_of("run net.clinfer -i x.npy"), output_of("run net.onnx -i x.npy"));
  expect_failure(2, "compile net.onnx -o net.onnx", "ends in .clinfer");

  topology own;
  own.add("mine", custom{}, {own.input("x", {data_types::f32, {1}})});
  save(folder / "own.clinfer", own);
  expect_failure(2, "inspect own.clinfer --untrusted", "\"mine\" is a kernel of the file's own");
}

TEST_F(Program, ACompiledFileServesEveryShape) {
  output_of("compile net.onnx -o net.clinfer --shape 1x3 --shape x=5x3");
  for (const char* shape : {"1x3", "5x3"}) {
    EXPECT_THAT(output_of(fmt::format("bench net.clinfer --no-cache --runs 1 --json --shape {}", shape)),
                HasSubstr(R"("kernels_built": 0,)"));
  }
  output_of("run net.clinfer -i x.npy --cache empty");
  EXPECT_FALSE(std::filesystem::exists(folder / "empty") && !std::filesystem::is_empty(folder / "empty"))
      << "a kernel was built";
  expect_failure(2, "bench net.onnx --shape 1x3 --shape 5x3", "one too many");
}

TEST_F(Program, VerifyExitsWith1AndPrintsTheOptionThatCuresAnOverflow) {
  write("big.onnx", {.inputs = {value("x", f32, {2, 3})},
                     .initializers = {float_tensor("up", {3, 3}, std::vector(9, 60000.0F)),
                                      float_tensor("down", {3, 1}, {1, 1, 1})},
                     .nodes = {node("MatMul", {"x", "up"}, {"large"}, {}, "it's up"),
                               node("MatMul", {"large", "down"}, {"y"})}});
  write("ones.npy", {data_types::f32, {2, 3}}, std::vector(6, 1.0));
  const std::string command = "verify big.onnx -i ones.npy --precision f16";
  const outcome result = call(command);
  EXPECT_EQ(result.status, 1) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("fails: overflow"), ContainsRegex("nodes +it's up")));
  const std::string cure = result.output.substr(result.output.find(" --keep-f32"));
  EXPECT_THAT(output_of(command + cure), HasSubstr("agree with the host"));
}

TEST_F(Program, TuneWritesAFileThatOtherCommandsTake) {
  EXPECT_THAT(output_of("tune net.onnx -i x.npy -o tuning.json --budget 0"),
              AllOf(HasSubstr("before"), HasSubstr("map of f32")));
  EXPECT_THAT(output_of("inspect net.onnx -i x.npy --tuning tuning.json --json"),
              HasSubstr(R"("notes": [])"));
  EXPECT_THAT(output_of("inspect net.onnx --shape 5x3 --tuning tuning.json"), HasSubstr("passed over"));
  expect_failure(2, "tune net.onnx -i x.npy -o net.onnx", "-o would overwrite net.onnx");
  expect_failure(2, "tune-worker 3<&-", "only clinfer starts a worker");
}

// Adds a detector, and a picture in which it finds class 1 in the lower right quarter.
class Detect : public Program {
 protected:
  Detect() {
    folder.write("net.cfg", darknet::pixel_detector);
    folder.write("net.weights", darknet::pixel_detector_weights());
    cli::picture image{200, 100, std::vector<std::uint8_t>(60'000)};
    image.pixels.end()[-3] = 255;
    image.pixels.end()[-1] = 255;
    cli::save_png(folder / "in.png", image);
  }
};

TEST_F(Detect, ListsAndDrawsBoxes) {
  folder.write("names", "cat\r\ndog\r\n\r\n");
  EXPECT_THAT(output_of("detect net.cfg in.png --names names --draw out.png"),
              ContainsRegex("\n +1 +dog +1.0000 +0.7500 +0.7500 +0.5000 +0.5000\n$"));
  const cli::picture drawn = cli::load_picture(folder / "out.png");
  const auto pixel = [&](std::size_t x, std::size_t y) {
    return std::span(drawn.pixels).subspan(3 * (200 * y + x), 3);
  };
  EXPECT_THAT(pixel(100, 75), ElementsAre(0, 229, 255));  // The frame.
  EXPECT_THAT(pixel(100, 40), ElementsAre(0, 229, 255));  // The caption.
  EXPECT_THAT(pixel(150, 75), ElementsAre(0, 0, 0));

  std::string json = output_of("detect net.cfg in.png --letterbox --json");
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_EQ(json, "[]");  // A single row is left of the picture, and it is the top one.
  json = output_of("detect net.cfg in.png --json");
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_EQ(json, R"([{"class_id":1,"label":"","score":1.0,"cx":0.75,"cy":0.75,"w":0.5,"h":0.5}])");
}

TEST_F(Detect, TakesACompiledDetector) {
  output_of("compile net.cfg -o net.clinfer");
  EXPECT_EQ(output_of("detect net.clinfer in.png"), output_of("detect net.cfg in.png"));
}

TEST_F(Detect, TakesFilesAsPeopleKeepThem) {
  std::string cfg = "\xEF\xBB\xBF";
  for (const char letter : darknet::pixel_detector) {
    cfg += letter == '\n' ? "  # é, 1\r\n" : letter == '=' ? " = " : std::string(1, letter);
  }
  folder.write("mes données/réseau 1.CFG", cfg);
  folder.write("mes données/réseau 1.WEIGHTS", darknet::pixel_detector_weights());
  folder.write("mes données/NOMS.TXT", "\xEF\xBB\xBFle chat \r\nl'âne\r\n\r\n \r\n");
  // Grey with alpha. The last pixel is white and clear, and so scores 1 in both classes.
  const std::array<unsigned char, 8> pixels{0, 255, 0, 255, 0, 255, 255, 0};
  ASSERT_NE(stbi_write_png((folder / "été 1.PNG").c_str(), 2, 2, 2, pixels.data(), 0), 0);
  EXPECT_THAT(output_of("detect 'mes données/réseau 1.CFG' 'été 1.PNG' --names 'mes données/NOMS.TXT'"),
              ContainsRegex("\n +0 +le chat +1.0000 +0.7500 +0.7500 [^\n]*\n +1 +l'âne +1.0000 [^\n]*\n$"));
}

TEST(Drawing, KeepsTheBestOfEqualBoxesOnTop) {
  cli::picture image{100, 100, std::vector<std::uint8_t>(30'000)};
  cli::detect_report report;
  report.found = {{1, 0.9F, 0.5F, 0.5F, 1, 1}, {0, 0.3F, 0.5F, 0.5F, 1, 1}};
  cli::draw_boxes(image, report);
  EXPECT_THAT(std::span(image.pixels).last(3), ElementsAre(0, 229, 255));
}

TEST_F(Detect, OtherCommandsTakeACfgAtAnySize) {
  fs::rename(folder / "net.weights", folder / "last.weights");
  write("big.npy", {data_types::f32, {2, 3, 1, 3}}, std::vector(18, 0.5));
  output_of("run net.cfg --weights last.weights -i big.npy -o out");
  EXPECT_EQ(read("out/scores.npy"), std::vector(12, 0.25));
  EXPECT_THAT(output_of("inspect net.cfg --weights last.weights --shape 2x3x1x3"),
              HasSubstr("boxes: f32 2x3x4"));
}

TEST_F(Detect, NamesWhatIsWrong) {
  folder.write("one.names", "cat\n");
  folder.write("binary.cfg", darknet::net(3, 2, 2) + "[convolutional]\nxnor=1");
  expect_failure(2, "detect net.onnx in.png", "takes a Darknet .cfg");
  expect_failure(2, "detect net.cfg none.png", "none.png: cannot read");
  expect_failure(2, "detect net.cfg in.png --weights none", "none: cannot read");
  expect_failure(2, "detect net.cfg in.png --names one.names", "--names has 1 labels, but the model has 2");
  expect_failure(2, "detect net.cfg in.png --threshold 25", "--threshold");
  expect_failure(2, "detect net.cfg in.png --draw out.gif", "ends in .png");
  expect_failure(3, "detect binary.cfg in.png --weights net.weights", "xnor=1");
}

}  // namespace
}  // namespace clinfer::test::onnx

/// @file
/// Reading models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/memory.hpp"
#include "clinfer/output_layouts.hpp"
#include "clinfer/program.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// What a detector's .cfg says about the work before and after its network.
struct detector_settings {
  std::int64_t classes = 0;  ///< 0 unless it is a detector.
  bool letterbox = false;
  /// If present, two boxes' overlap is their intersection over union less this power of (the distance of
  /// their centres / the diagonal of their hull) squared.
  std::optional<float> distance_exponent{};

  bool operator==(const detector_settings&) const = default;
};

/// A topology with the settings that a file keeps beside it. Run it with `program(device, model.description,
/// model.options)`.
struct model_package {
  topology description;
  /// To start at once, those of `program::get_prebuilt_options`. The callback is not saved.
  build_options options{};
  /// The shapes that it was prepared for. Others work as well, and may build kernels.
  std::map<primitive_id, tensor> input_shapes{};
  detector_settings detection{};
  /// The files that the weights were read from, other than the model's own. The list is not saved.
  std::vector<std::filesystem::path> weight_files{};
  /// The constants that an ONNX file lists among its inputs too, and `load_options::fed` may name. It is not
  /// saved.
  std::vector<primitive_id> feedable{};
  /// What an ONNX file says of its outputs. The types are checked, but a run may give other shapes.
  std::map<primitive_id, output_layout> declared_outputs{};
};

struct load_options {
  /// A `.clinfer` file can hold code: built kernels, and the source of `custom` primitives. That is used only
  /// if this user saved the file on this machine, or if this is set. Otherwise the kernels are left out, and
  /// are built again, and a `custom` primitive is `invalid_input`.
  bool trusted = false;
  /// Those of `model_package::feedable` that are to be inputs. The others stay constants, which is faster.
  std::vector<primitive_id> fed{};
  /// Whether the inputs that `find_pasts` names become state.
  bool keeps_past = false;
};

/// The inputs that are a decoder's past, each with the output that is its present. They are known by the
/// names that exporters give them. The keys and values of an encoder do not change, and are not among them.
CLINFER_API std::map<primitive_id, primitive_id> find_pasts(const topology& model);

/// Reads a model, whose kind its extension tells: `.onnx`, OpenVINO's `.xml`, Darknet's `.cfg` or `.clinfer`.
/// If it keeps its weights in a second file, that lies beside it under the same name unless `weights` names
/// it. Of a `.clinfer` file this gives the topology alone; `load_package` gives its kernels too.
/// @throws invalid_input if the file is missing, damaged or of another kind.
/// @throws unsupported with everything that the model uses and clinfer lacks.
CLINFER_API topology load(const std::filesystem::path& model, const std::filesystem::path& weights = {},
                          const load_options& options = {});

/// The same, with the settings that the file has.
CLINFER_API model_package load_package(const std::filesystem::path& model,
                                       const std::filesystem::path& weights = {},
                                       const load_options& options = {});

/// Reads an ONNX model from memory. The topology does not refer to `bytes` afterwards.
/// A model with external data has to be loaded by its path.
CLINFER_API topology load_onnx(std::span<const std::byte> bytes);
CLINFER_API model_package load_onnx_package(std::span<const std::byte> bytes,
                                            const load_options& options = {});

/// Reads OpenVINO IR from the contents of its .xml and its .bin. The topology does not refer to them
/// afterwards.
CLINFER_API topology load_openvino(std::span<const std::byte> xml, std::span<const std::byte> weights);

struct darknet_options {
  /// The input's size, in place of the .cfg's. Most detectors take any multiples of 32.
  std::optional<std::int64_t> width{};
  std::optional<std::int64_t> height{};
};

/// Reads a .cfg and its .weights as `load_package` does, whatever their extensions. The input is "image"
/// (batch, channels, height, width). A detector's outputs are "boxes" (batch, n, 4) as centre x, centre y,
/// width and height in fractions of the input, "objectness" (batch, n) and "scores" (batch, n, classes). Any
/// other network gives its last layer.
CLINFER_API model_package load_darknet(const std::filesystem::path& cfg,
                                       const std::filesystem::path& weights = {},
                                       const darknet_options& options = {});
/// The same from memory. The model does not refer to the bytes afterwards.
CLINFER_API model_package load_darknet(std::span<const std::byte> cfg, std::span<const std::byte> weights,
                                       const darknet_options& options = {});

/// Reads one tensor into host memory, from NumPy's `.npy` or ONNX's `.pb`, in the type that the file has.
CLINFER_API memory load_tensor_as_stored(const std::filesystem::path& file);
/// The same in the types that most models take: f64 and bf16 become f32, 16-bit integers i32, and wider
/// unsigned ones i64.
CLINFER_API memory load_tensor(const std::filesystem::path& file);

/// Writes a memory's logical elements as `.npy`, and bf16 as f32. The file is replaced whole or not at all.
CLINFER_API void save_tensor(const std::filesystem::path& file, const memory& values);

}  // namespace clinfer

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(clinfer_protozero INTERFACE)
target_include_directories(clinfer_protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

clinfer_layer(import
  SOURCES draft.cpp elements.cpp files.cpp load.cpp npy.cpp
          onnx/compositions.cpp onnx/elementwise.cpp onnx/graph.cpp onnx/indexing.cpp onnx/layers.cpp
          onnx/node_context.cpp onnx/operators.cpp onnx/order.cpp onnx/proto.cpp onnx/sampling.cpp onnx/shapes.cpp
          onnx/statistics.cpp onnx/tensors.cpp onnx/transformers.cpp
  USES model
  LIBRARIES clinfer_protozero)

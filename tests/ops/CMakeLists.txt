clinfer_test(ops SOURCES activations_test.cpp definitions_test.cpp harness.cpp indexing_test.cpp layers_test.cpp
                         movement_test.cpp pointwise_test.cpp products_test.cpp quantization_test.cpp signals_test.cpp
                         types_test.cpp vision_test.cpp
             LIBRARIES clinfer_ops)

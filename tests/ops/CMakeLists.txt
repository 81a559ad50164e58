clinfer_test(ops SOURCES definitions_test.cpp harness.cpp movement_test.cpp pointwise_test.cpp products_test.cpp
             LIBRARIES clinfer_ops)

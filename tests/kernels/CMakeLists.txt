clinfer_test(kernels SOURCES elementwise_test.cpp products_test.cpp reductions_test.cpp sweep_test.cpp
             LIBRARIES clinfer_test_support DEVICE SHARDS 2)

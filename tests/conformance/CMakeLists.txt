clinfer_test(conformance SOURCES cases.cpp conformance_test.cpp
             LIBRARIES clinfer_interpreter clinfer_protozero clinfer_runtime DEVICE SHARDS 2)

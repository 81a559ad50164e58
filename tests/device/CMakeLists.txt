clinfer_test(device SOURCES builder_test.cpp cache_test.cpp memory_test.cpp LIBRARIES clinfer_device DEVICE)

clinfer_test(device SOURCES cache_test.cpp memory_test.cpp LIBRARIES clinfer_device DEVICE)

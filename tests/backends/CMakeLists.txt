clinfer_test(backends SOURCES backend_test.cpp LIBRARIES clinfer_backends DEVICE)

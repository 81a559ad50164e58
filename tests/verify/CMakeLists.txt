clinfer_test(verify SOURCES verify_test.cpp LIBRARIES clinfer_test_support DEVICE)

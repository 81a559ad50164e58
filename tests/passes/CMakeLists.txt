clinfer_test(passes SOURCES schedule_test.cpp LIBRARIES clinfer_test_support)

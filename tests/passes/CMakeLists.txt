clinfer_test(passes SOURCES decoders_test.cpp schedule_test.cpp LIBRARIES clinfer_test_support)

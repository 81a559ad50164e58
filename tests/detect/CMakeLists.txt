clinfer_test(detect SOURCES detect_test.cpp LIBRARIES clinfer_detect clinfer_import DEVICE)

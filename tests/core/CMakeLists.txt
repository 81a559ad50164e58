clinfer_test(core SOURCES deferred_test.cpp extent_test.cpp host_tensor_test.cpp layout_test.cpp view_test.cpp
             LIBRARIES clinfer_core)

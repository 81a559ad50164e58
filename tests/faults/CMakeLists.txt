if(NOT CLINFER_WITH_CUDA OR NOT CLINFER_WITH_HIP)
  return()
endif()

add_library(fault_injector SHARED injector.cpp modest_device.cpp opencl_layer.cpp)
clinfer_configure(fault_injector)
target_include_directories(fault_injector PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(fault_injector PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS})

clinfer_test(faults SOURCES faults_test.cpp faulty_engine.cpp LIBRARIES clinfer_runtime fault_injector DEVICE)
# PoCL then takes the calls that a GPU's driver does.
add_test(NAME faults.plain COMMAND faults_tests --gtest_brief=1 --gtest_filter=*Run*:*Compiling*)
set_tests_properties(faults.plain PROPERTIES ENVIRONMENT CLINFER_PLAIN_LAUNCHES=1 LABELS device)
clinfer_test(modest_device SOURCES modest_device_test.cpp LIBRARIES clinfer_test_support fault_injector DEVICE)

add_library(clinfer_test_support STATIC any_shape.cpp harness.cpp profiles.cpp quantised.cpp test_case.cpp)
clinfer_configure(clinfer_test_support)
# It walks every element of every result, so it is worth a little optimisation.
target_compile_options(clinfer_test_support PRIVATE -Og)
target_include_directories(clinfer_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(clinfer_test_support PUBLIC clinfer_import clinfer_verify GTest::gmock)

add_executable(faulty_worker faulty_worker.cpp)
clinfer_configure(faulty_worker)
target_include_directories(faulty_worker PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(faulty_worker PRIVATE clinfer_tune)

clinfer_test(tune SOURCES search_test.cpp tune_test.cpp LIBRARIES clinfer_test_support clinfer_tune DEVICE)
# The tests find it beside themselves.
add_dependencies(tune_tests faulty_worker)

# Those that need a download are run by tests/models/test_examples.py.
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)
get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/docs/examples BUILDSYSTEM_TARGETS)
foreach(example IN LISTS examples)
  clinfer_configure(${example})
  target_compile_options(${example} PRIVATE -O0)
endforeach()

# example_test(NAME EXPECTED_OUTPUT argument...)
function(example_test name expected)
  add_test(NAME example.${name} COMMAND ${name} ${ARGN})
  set_tests_properties(example.${name} PROPERTIES LABELS device PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

set(classifier ${PROJECT_SOURCE_DIR}/tools/classifier)
example_test(build_network "^0 9 0 7 0 in 1 launch\n$")
example_test(share_opencl_buffer "^1 2 3 4 \n$")
example_test(classify_photo "^Trouser\n$" ${classifier}/model.onnx ${classifier}/labels.txt ${classifier}/images/1.png)
example_test(classify_in_c "^image .batch. 1 28 28\nlogits .batch. 10\nclass 1\n$" ${classifier}/model.onnx
             ${classifier}/images/1.png)

# An interpreter cannot load a library that has sanitizers.
if(NOT CLINFER_SANITIZE)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME example.classify_with_ctypes
           COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/docs/examples/classify_with_ctypes.py
                   $<TARGET_FILE:clinfer> ${classifier}/model.onnx)
  set_tests_properties(example.classify_with_ctypes PROPERTIES LABELS device PASS_REGULAR_EXPRESSION
                       "^As expected: [^\n]*picture[^\n]*status 1.\nclass 1\n$")
endif()

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# clinfer_test(NAME SOURCES file... [LIBRARIES target...] [DEVICE] [SHARDS count])
#
# One program, NAME_tests, for a folder. Starting an OpenCL driver is slow, so CTest runs a program whole or
# in a few shards, never test by test. DEVICE labels those that need a device.
function(clinfer_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "DEVICE" "SHARDS" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${test_SOURCES})
  clinfer_configure(${name}_tests)
  # Tests spend their time in the library, and compile twice as fast unoptimised.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  if(NOT test_SHARDS)
    set(test_SHARDS 1)
  endif()
  foreach(number RANGE 1 ${test_SHARDS})
    math(EXPR shard "${number} - 1")
    add_test(NAME ${name}.${number} COMMAND ${name}_tests --gtest_brief=1)
    set_tests_properties(${name}.${number} PROPERTIES ENVIRONMENT
                         "GTEST_TOTAL_SHARDS=${test_SHARDS};GTEST_SHARD_INDEX=${shard}")
    if(test_DEVICE)
      set_tests_properties(${name}.${number} PROPERTIES LABELS device)
    endif()
  endforeach()
endfunction()

foreach(folder support core ops backends device model import graph passes kernels runtime detect verify tune
               conformance cli fuzz)
  add_subdirectory(${folder})
endforeach()

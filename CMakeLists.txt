cmake_minimum_required(VERSION 3.22)
project(clinfer VERSION 0.1.0 DESCRIPTION "Neural-network inference on any vendor's GPU" LANGUAGES CXX)

option(CLINFER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CLINFER_BUILD_TOOLS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(CLINFER_BUILD_FUZZER "Build the tests' fuzzer, and everything with sanitizers; needs clang" OFF)
option(CLINFER_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  # Most of a source's time goes into the headers that it shares with its neighbours.
  set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in batches")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

if(CLINFER_BUILD_FUZZER)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all
                      -fsanitize=address,undefined,fuzzer-no-link)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

include(tools/cmake/layers.cmake)
add_subdirectory(src)
if(CLINFER_BUILD_TOOLS)
  add_subdirectory(tools/cli)
  add_subdirectory(tools/bench)
endif()
if(CLINFER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

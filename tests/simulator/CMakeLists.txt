# Stand-ins for the CUDA and HIP libraries, which run kernels on the host. Each needs its vendor's headers.
find_package(Boost QUIET COMPONENTS context)
if(NOT TARGET Boost::context OR NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  message(STATUS "The simulated GPUs need g++ and Boost.Context, and are left out")
  return()
endif()

add_library(simulator OBJECT instructions.cpp library_work.cpp machine.cpp programs.cpp work_group.cpp)
clinfer_configure(simulator)
set_target_properties(simulator PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(simulator PRIVATE CLINFER_SOURCE="${PROJECT_SOURCE_DIR}"
                                             CLINFER_SIMULATED_KERNELS="${PROJECT_BINARY_DIR}/simulated/kernels")
target_link_libraries(simulator PUBLIC Boost::context fmt::fmt ${CMAKE_DL_LIBS})

set(root ${PROJECT_BINARY_DIR}/simulated)
file(MAKE_DIRECTORY ${root}/lib)

# clinfer_simulator(VENDOR DEVICE id SOURCES file... HEADERS target NAMES library...)
#
# Makes one library under all these names, and runs some of the suites on it. tools/check --full runs all of them.
function(clinfer_simulator vendor)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "DEVICE;HEADERS" "SOURCES;NAMES")
  add_library(simulated_${vendor} SHARED ${given_SOURCES})
  clinfer_configure(simulated_${vendor})
  set_target_properties(simulated_${vendor} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${root}/lib)
  target_link_libraries(simulated_${vendor} PRIVATE simulator ${given_HEADERS})
  # A real library of the same functions may be in the process too.
  target_link_options(simulated_${vendor} PRIVATE LINKER:-Bsymbolic)
  foreach(name IN LISTS given_NAMES)
    file(CREATE_LINK libsimulated_${vendor}.so ${root}/lib/${name} SYMBOLIC)
  endforeach()

  add_test(NAME simulated_${vendor}.backends COMMAND backends_tests --gtest_brief=1)
  add_test(NAME simulated_${vendor}.kernels COMMAND kernels_tests --gtest_brief=1
                                                    --gtest_filter=Sweep*:Oclgrind*:Product.*Library*:Product.*AskedFor:Units*:ProductPair.TakesRagged*)
  add_test(NAME simulated_${vendor}.interop COMMAND application_tests --gtest_brief=1 --gtest_filter=Interop*)
  add_test(NAME simulated_${vendor}.c_api COMMAND c_api_tests --gtest_brief=1 --gtest_filter=CInterop*)
  add_test(NAME simulated_${vendor}.faults COMMAND faults_tests --gtest_brief=1)
  set_tests_properties(simulated_${vendor}.backends simulated_${vendor}.kernels simulated_${vendor}.interop
                       simulated_${vendor}.c_api simulated_${vendor}.faults PROPERTIES ENVIRONMENT
                       "LD_LIBRARY_PATH=${root}/lib;ROCM_PATH=${root};CLINFER_DEVICE=${given_DEVICE}")
endfunction()

if(TARGET cuda_headers)
  clinfer_simulator(cuda DEVICE cuda:0 SOURCES cuda_driver.cpp cuda_libraries.cpp HEADERS cuda_headers
                    NAMES libcuda.so.1 libnvrtc.so.13 libcublas.so.13 libcudnn.so.9)
endif()
if(TARGET hip_headers)
  clinfer_simulator(hip DEVICE hip:1 SOURCES hip_driver.cpp hip_libraries.cpp HEADERS hip_headers
                    NAMES libamdhip64.so.5 libhipblas.so.2 libMIOpen.so.1)
  # The graphs are counted in the copy that the application has loaded, so the back end must use that one.
  add_test(NAME simulated_hip.applications_runtime COMMAND backends_tests --gtest_brief=1 --gtest_filter=*OneGraph*)
  set_tests_properties(simulated_hip.applications_runtime PROPERTIES ENVIRONMENT
                       "LD_LIBRARY_PATH=${root}/lib;LD_PRELOAD=libamdhip64.so.5;CLINFER_DEVICE=hip:1")
endif()
if(TARGET cuda_headers AND TARGET hip_headers AND TARGET clinfer_cli)
  # A library of cuDNN's name without its functions must not hide the GPU.
  file(MAKE_DIRECTORY ${root}/hollow)
  file(CREATE_LINK ../lib/libsimulated_hip.so ${root}/hollow/libcudnn.so.9 SYMBOLIC)
  add_test(NAME simulated_cuda.hollow_cudnn COMMAND clinfer_cli devices --json)
  set_tests_properties(simulated_cuda.hollow_cudnn PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${root}/hollow:${root}/lib
                       PASS_REGULAR_EXPRESSION [["cublas"]] FAIL_REGULAR_EXPRESSION [["cudnn"]])
endif()

# These build on their own against an installed clinfer. Those that read photos need stb_image.
cmake_minimum_required(VERSION 3.22)
project(clinfer_examples LANGUAGES CXX)

if(NOT TARGET clinfer::clinfer)
  find_package(clinfer REQUIRED)
endif()
find_package(OpenCL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb_image REQUIRED IMPORTED_TARGET stb)

foreach(example build_network classify_photo detect_objects embed_sentences share_opencl_buffer speak_sentence)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE clinfer::clinfer)
endforeach()
target_link_libraries(classify_photo PRIVATE PkgConfig::stb_image)
target_link_libraries(detect_objects PRIVATE PkgConfig::stb_image)
target_link_libraries(share_opencl_buffer PRIVATE OpenCL::OpenCL)

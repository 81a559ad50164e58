add_library(clinfer_fuzz_targets STATIC darknet_seeds.cpp onnx_seeds.cpp openvino_seeds.cpp saved_seeds.cpp
                                        targets.cpp)
clinfer_configure(clinfer_fuzz_targets)
target_compile_options(clinfer_fuzz_targets PRIVATE -O0)
# The writers of the formats share names.
set_target_properties(clinfer_fuzz_targets PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(clinfer_fuzz_targets PRIVATE FOUND_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/found")
target_link_libraries(clinfer_fuzz_targets PUBLIC clinfer_import clinfer_passes clinfer_memory_meter
                                                  clinfer_protozero)

clinfer_test(fuzz SOURCES replay_test.cpp LIBRARIES clinfer_fuzz_targets)

# Without the option it is still a target, so that the linters know how its sources compile.
add_library(clinfer_fuzz_driver OBJECT EXCLUDE_FROM_ALL fmt_for_clang.cpp main.cpp mutations.cpp)
clinfer_configure(clinfer_fuzz_driver)
# Its explicit instantiation must come before any use.
set_source_files_properties(fmt_for_clang.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(clinfer_fuzz_driver PUBLIC clinfer_fuzz_targets)
if(CLINFER_BUILD_FUZZER)
  # The mutations' own branches would mislead the search.
  target_compile_options(clinfer_fuzz_driver PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(clinfer_fuzz)
  target_link_libraries(clinfer_fuzz PRIVATE clinfer_fuzz_driver)
  target_link_options(clinfer_fuzz PRIVATE -fsanitize=fuzzer)
endif()

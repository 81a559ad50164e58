if(NOT TARGET clinfer_cli)
  return()
endif()

clinfer_test(cli SOURCES detectors_test.cpp files_test.cpp program_test.cpp surroundings_test.cpp writing_test.cpp
             LIBRARIES clinfer_commands clinfer_protozero PkgConfig::stb DEVICE)
# The tests find the program beside themselves, wherever the two are copied.
add_dependencies(cli_tests clinfer_cli)
set_target_properties(cli_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

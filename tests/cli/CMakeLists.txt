if(NOT TARGET clinfer_cli)
  return()
endif()

clinfer_test(cli SOURCES detectors_test.cpp files_test.cpp program_test.cpp surroundings_test.cpp writing_test.cpp
             LIBRARIES clinfer_commands clinfer_protozero clinfer_stb DEVICE)
# The tests find the program beside themselves, wherever the two are copied.
add_dependencies(cli_tests clinfer_cli)
set_target_properties(cli_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(TARGET clinfer_python)
  add_test(NAME cli.archives COMMAND ${Python_EXECUTABLE} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.archives PROPERTIES LABELS device ENVIRONMENT CLINFER_PROGRAM=$<TARGET_FILE:clinfer_cli>)
endif()

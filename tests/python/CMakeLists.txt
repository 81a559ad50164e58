if(NOT TARGET clinfer_python)
  return()
endif()

set(pytest ${Python_EXECUTABLE} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME python COMMAND ${pytest})
set_tests_properties(python PROPERTIES LABELS device ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)

if(TARGET simulated_cuda)
  add_test(NAME simulated_cuda.python COMMAND ${pytest} -k dlpack)
  set_tests_properties(simulated_cuda.python PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/simulated/lib;CLINFER_DEVICE=cuda:0")
endif()

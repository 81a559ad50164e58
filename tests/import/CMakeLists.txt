add_library(clinfer_interpreter STATIC interpreter.cpp)
clinfer_configure(clinfer_interpreter)
target_include_directories(clinfer_interpreter PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(clinfer_interpreter PUBLIC clinfer_import clinfer_passes)

add_library(clinfer_memory_meter STATIC memory_meter.cpp)
clinfer_configure(clinfer_memory_meter)
target_include_directories(clinfer_memory_meter PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_options(clinfer_memory_meter INTERFACE LINKER:--wrap=_Znwm,--wrap=calloc)

clinfer_test(import
  SOURCES blocks_test.cpp compound_test.cpp
          control_test.cpp corners_test.cpp errors_test.cpp graphs_test.cpp operators_test.cpp table_test.cpp
          review_test.cpp tensor_files_test.cpp types_test.cpp
  LIBRARIES clinfer_interpreter clinfer_protozero)
set_source_files_properties(table_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")

clinfer_test(saved_model SOURCES saved_model_test.cpp LIBRARIES clinfer_interpreter)
target_compile_definitions(saved_model_tests PRIVATE CLINFER_TESTS="${PROJECT_SOURCE_DIR}/tests")

clinfer_test(untrusted SOURCES untrusted_test.cpp
             LIBRARIES clinfer_interpreter clinfer_memory_meter clinfer_protozero clinfer_test_support)

clinfer_test(dimensions SOURCES dimensions_test.cpp
             LIBRARIES clinfer_interpreter clinfer_protozero clinfer_test_support DEVICE)

clinfer_test(darknet SOURCES darknet_test.cpp LIBRARIES clinfer_interpreter)
clinfer_test(published_darknet SOURCES published_darknet_test.cpp
             LIBRARIES clinfer_interpreter clinfer_test_support DEVICE)

clinfer_test(openvino SOURCES openvino_test.cpp LIBRARIES clinfer_interpreter)
target_compile_definitions(openvino_tests PRIVATE OPENVINO_PAGE="${PROJECT_SOURCE_DIR}/docs/openvino.md")

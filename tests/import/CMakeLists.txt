clinfer_test(import
  SOURCES conformance_test.cpp errors_test.cpp interpreter.cpp operators_test.cpp tensor_files_test.cpp
  LIBRARIES clinfer_import clinfer_ops clinfer_protozero)

clinfer_test(model SOURCES topology_test.cpp LIBRARIES clinfer_model)

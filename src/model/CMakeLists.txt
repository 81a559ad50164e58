clinfer_layer(model SOURCES topology.cpp USES device)

clinfer_layer(verify SOURCES reference.cpp step_reference.cpp verify.cpp USES runtime)

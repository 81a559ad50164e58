clinfer_layer(verify SOURCES step_reference.cpp verify.cpp USES runtime)

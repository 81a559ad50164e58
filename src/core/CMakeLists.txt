clinfer_layer(core SOURCES arrangement.cpp device_caps.cpp errors.cpp format.cpp half.cpp host_tensor.cpp layout.cpp tensor.cpp
                           view.cpp view_copy.cpp)
# At -O2, g++ does not vectorise the loops that convert a model's weights.
set_source_files_properties(host_tensor.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

clinfer_layer(ops SOURCES composer.cpp functions.cpp indexing.cpp matrix.cpp operands.cpp ops.cpp pointwise.cpp
                          sliding.cpp statistics.cpp views.cpp window.cpp
              USES core)

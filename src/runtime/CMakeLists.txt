clinfer_layer(runtime SOURCES arena.cpp choices.cpp event.cpp network.cpp plan.cpp program.cpp self_check.cpp
                              stepper.cpp
              USES kernels passes)

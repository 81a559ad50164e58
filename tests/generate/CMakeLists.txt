clinfer_test(generate SOURCES generator_test.cpp tiny_decoder.cpp token_choice_test.cpp
             LIBRARIES clinfer_generate clinfer_test_support DEVICE)

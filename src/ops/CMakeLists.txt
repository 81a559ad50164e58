clinfer_layer(ops SOURCES activations.cpp block_dequantize.cpp cache_update.cpp token_choice.cpp composer.cpp custom.cpp deconvolution.cpp detection.cpp einsum.cpp
                          attention.cpp
                          functions.cpp generators.cpp indexing.cpp matrix.cpp normalization.cpp operands.cpp
                          ops.cpp pointwise.cpp quantization.cpp recurrent.cpp reductions.cpp regions.cpp
                          resample.cpp sampling.cpp shapes.cpp signals.cpp size_table.cpp sliding.cpp
                          unsigned_longs.cpp views.cpp window.cpp
              USES core)

clinfer_test(targets SOURCES compilers.cpp networks.cpp rates_test.cpp targets_test.cpp
             LIBRARIES clinfer_selftest clinfer_test_support SHARDS 2)
target_compile_definitions(targets_tests PRIVATE CLINFER_WITH_CUDA=$<BOOL:${CLINFER_WITH_CUDA}>
                                                 CLINFER_WITH_HIP=$<BOOL:${CLINFER_WITH_HIP}>)

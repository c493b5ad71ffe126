# Tests of the library from the inside, which need no device at all.
add_executable(lossrt_plan_tests disk_cache_test.cpp released_skus_test.cpp selection_test.cpp)
target_link_libraries(lossrt_plan_tests PRIVATE lossrt_sku_samples lossrt_checked GTest::gtest_main)
target_compile_options(lossrt_plan_tests PRIVATE -O0)
add_test(NAME selection COMMAND lossrt_plan_tests)

# The C++ tests, built twice from one set of objects: sanitized on the simulated driver, and plain
# on the real one.
find_package(GTest REQUIRED)

add_subdirectory(simulator)
add_subdirectory(plans)
add_subdirectory(machine_code)
add_subdirectory(tool)
add_subdirectory(bindings)

add_library(lossrt_test_bodies OBJECT
            bad_input_test.cpp divergence_test.cpp extremes_test.cpp fixture.cpp large_test.cpp
            linear_plan_test.cpp linear_results_test.cpp oracle_test.cpp plan_test.cpp
            pointwise_test.cpp probe.cpp process_test.cpp promises_test.cpp repeated.cpp
            runtime_test.cpp semantics_test.cpp shards_test.cpp)
target_link_libraries(lossrt_test_bodies PUBLIC lossrt_check GTest::gtest ${CMAKE_DL_LIBS})
# The heavy loops are in lossrt_check; optimising the bodies would only slow the build.
target_compile_options(lossrt_test_bodies PRIVATE -O0)
add_subdirectory(skus)

add_executable(lossrt_tests simulated_main.cpp simulated_test.cpp)
target_link_libraries(lossrt_tests PRIVATE lossrt_test_bodies lossrt_checked lossrt_simulator)
target_compile_options(lossrt_tests PRIVATE -O0)

add_executable(lossrt_gpu_tests gpu_main.cpp)
target_link_libraries(lossrt_gpu_tests PRIVATE lossrt_test_bodies lossrt)

set(shards 4)
foreach(shard RANGE 1 ${shards})
  add_test(NAME every_sku_${shard} COMMAND lossrt_tests --gtest_filter=EverySku.*)
  set_tests_properties(every_sku_${shard} PROPERTIES
                       ENVIRONMENT LOSSRT_TEST_SHARD=${shard}/${shards})
endforeach()
add_test(NAME promises COMMAND lossrt_tests --gtest_filter=Promises.*)
add_test(NAME semantics COMMAND lossrt_tests --gtest_filter=Semantics.*:Large.*)
add_test(NAME losses COMMAND lossrt_tests --gtest_filter=Divergences.*:Pointwise.*:Shards.*)
add_test(NAME sku_bits COMMAND lossrt_tests --gtest_filter=SkuBits.*)
add_test(NAME library COMMAND lossrt_tests
         --gtest_filter=-EverySku.*:SkuBits.*:Promises.*:Semantics.*:Large.*:Divergences.*:Pointwise.*:Shards.*)

add_test(NAME no_gpu COMMAND lossrt_gpu_tests --gtest_filter=NoGpu.*)
add_test(NAME gpu COMMAND lossrt_gpu_tests --gtest_filter=*/cuda)
set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "there is no GPU")

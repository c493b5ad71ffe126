# Tests that go by SKU names. They join both of the C++ test programs.
set(files release_1.0.txt host_bits.txt cuda_bits.txt)
list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
lossrt_embed(${CMAKE_CURRENT_BINARY_DIR}/files.cpp lossrt::test::embedded_sku_file
             ${CMAKE_CURRENT_SOURCE_DIR} ${files})
add_library(lossrt_sku_samples STATIC ${CMAKE_CURRENT_BINARY_DIR}/files.cpp names.cpp sample.cpp)
target_include_directories(lossrt_sku_samples PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lossrt_sku_samples PUBLIC lossrt_device lossrt_tables)
target_compile_options(lossrt_sku_samples PRIVATE -O1)

target_sources(lossrt_test_bodies PRIVATE bits_test.cpp operands_test.cpp surroundings_test.cpp)
target_link_libraries(lossrt_test_bodies PUBLIC lossrt_sku_samples)

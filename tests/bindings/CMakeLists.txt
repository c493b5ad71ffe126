# The bindings, their examples and the installation. Nothing here builds the library a second time.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(GTest REQUIRED)

set(bindings ${PROJECT_SOURCE_DIR}/bindings)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
set(environment LOSSRT_TEST_BUILD=${PROJECT_BINARY_DIR} LOSSRT_TEST_ASAN=${asan_runtime}
    LOSSRT_TEST_CMAKE=${CMAKE_COMMAND} LOSSRT_TEST_NVCC=${LOSSRT_NVCC} CC=${CMAKE_C_COMPILER}
    CXX=${CMAKE_CXX_COMPILER} "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/abi)
function(add_pytest name file)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_property(TEST ${name} PROPERTY ENVIRONMENT ${environment})
endfunction()

add_pytest(bindings.c test_c.py)
add_pytest(bindings.cpp_header test_cpp_header.py)
add_pytest(bindings.rust test_rust.py)
if(LOSSRT_INSTALL)
  add_pytest(bindings.install test_install.py)
endif()

add_executable(cpp_binding_test cpp_test.cpp)
target_compile_options(cpp_binding_test PRIVATE -O0)
target_link_libraries(cpp_binding_test PRIVATE lossrt lossrt_sanitizers GTest::gtest_main)
add_test(NAME bindings.cpp COMMAND cpp_binding_test)

find_library(LOSSRT_CUDART cudart_static HINTS ${LOSSRT_CUDA_ROOT} PATH_SUFFIXES lib64 lib REQUIRED)
function(add_gpu_example name source)
  add_executable(example_${name} ${bindings}/c/examples/${source})
  set_target_properties(example_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_definitions(example_${name} PRIVATE ON_GPU)
  target_link_libraries(example_${name} PRIVATE lossrt lossrt_cuda_headers ${LOSSRT_CUDART}
                                                Threads::Threads rt m)
  add_test(NAME bindings.${name} COMMAND example_${name})
  set_tests_properties(bindings.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_gpu_example(cuda_graph cuda_graph.c)
add_gpu_example(softmax_gpu softmax_classifier.c)
set_tests_properties(bindings.softmax_gpu PROPERTIES PASS_REGULAR_EXPRESSION "100  loss 0\\.0")

add_subdirectory(../abi abi)
add_subdirectory(${bindings}/python/tests python)

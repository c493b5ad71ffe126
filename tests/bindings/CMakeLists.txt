# The bindings, their examples and the installation. Nothing here builds the library a second time.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(GTest REQUIRED)

set(bindings ${PROJECT_SOURCE_DIR}/bindings)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
set(environment LOSSRT_TEST_BUILD=${PROJECT_BINARY_DIR} LOSSRT_TEST_ASAN=${asan_runtime}
    LOSSRT_TEST_CMAKE=${CMAKE_COMMAND} LOSSRT_TEST_NVCC=${LOSSRT_NVCC} CC=${CMAKE_C_COMPILER}
    CXX=${CMAKE_CXX_COMPILER} "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    LOSSRT_TEST_CUDA_INCLUDE=${LOSSRT_CUDA_INCLUDE_DIR}
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/abi:${PROJECT_SOURCE_DIR}/scripts)
function(add_pytest name file)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_property(TEST ${name} PROPERTY ENVIRONMENT ${environment})
endfunction()

add_pytest(bindings.c test_c.py)
add_pytest(bindings.mirrors test_mirrors.py)
add_pytest(bindings.make test_make.py)
add_pytest(bindings.rust test_rust.py)
if(LOSSRT_INSTALL)
  add_pytest(bindings.install test_install.py)
endif()

# The other tests build and run the examples. While those stay release 1.0's, byte for byte, that
# shows that its programs still work. So show a new feature in a new example.
add_test(NAME bindings.examples_unchanged WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND sha256sum --check ${CMAKE_CURRENT_SOURCE_DIR}/examples-1.0.sha256)

add_library(lossrt_stand_ins STATIC stand_ins/cuda_runtime.cpp stand_ins/nccl.cpp)
target_include_directories(lossrt_stand_ins BEFORE PUBLIC stand_ins)
target_compile_options(lossrt_stand_ins PRIVATE -O0)
target_link_libraries(lossrt_stand_ins PUBLIC lossrt_cuda_headers lossrt_sanitizers Threads::Threads)

add_executable(cpp_binding_test cpp_test.cpp nccl_test.cpp)
target_compile_options(cpp_binding_test PRIVATE -O0)
target_link_libraries(cpp_binding_test PRIVATE lossrt lossrt_stand_ins GTest::gtest_main)
add_test(NAME bindings.cpp COMMAND cpp_binding_test --gtest_filter=Cpp.*)
add_test(NAME bindings.nccl COMMAND cpp_binding_test --gtest_filter=Nccl.*)

# A program that needs a GPU, and checks itself. Where there is none it is skipped.
function(add_gpu_program name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_definitions(${name} PRIVATE ON_GPU)
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE lossrt ${ARGN} m)
  add_test(NAME bindings.${name} COMMAND ${name})
  set_tests_properties(bindings.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

set(examples ${bindings}/c/examples)
find_library(LOSSRT_CUDART cudart_static HINTS ${LOSSRT_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib
             REQUIRED)
set(runtime lossrt_cuda_headers ${LOSSRT_CUDART} Threads::Threads rt)
add_gpu_program(cuda_graph ${examples}/cuda_graph.c ${runtime})
add_gpu_program(softmax_gpu ${examples}/softmax_classifier.c ${runtime})
add_gpu_program(cpp_on_gpu cpp_on_gpu.cpp ${runtime})

# PyTorch's wheels bring an NCCL where the toolkit has none.
set(nccl_roots ${LOSSRT_CUDA_ROOT} ${Python3_SITELIB}/nvidia/nccl)
find_path(LOSSRT_NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_roots} PATH_SUFFIXES include)
find_library(LOSSRT_NCCL NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${nccl_roots}
             PATH_SUFFIXES lib64 lib)
if(LOSSRT_NCCL_INCLUDE_DIR AND LOSSRT_NCCL)
  add_gpu_program(tensor_parallel ${examples}/tensor_parallel.c ${LOSSRT_NCCL} ${runtime})
  target_include_directories(tensor_parallel SYSTEM PRIVATE ${LOSSRT_NCCL_INCLUDE_DIR})
else()
  message(STATUS "NCCL was not found, so its example is built only against the stand-in")
endif()

# The simulated driver has three GPUs, each of another model, which a build may leave out.
set(simulated lossrt_stand_ins lossrt_simulator)
add_gpu_program(softmax_simulated ${examples}/softmax_classifier.c ${simulated})
add_gpu_program(cpp_simulated cpp_on_gpu.cpp ${simulated})
add_gpu_program(tensor_parallel_simulated ${examples}/tensor_parallel.c ${simulated})
set_tests_properties(bindings.tensor_parallel_simulated PROPERTIES
                     SKIP_REGULAR_EXPRESSION "this build has code for architectures")
set_tests_properties(bindings.softmax_gpu bindings.softmax_simulated PROPERTIES
                     PASS_REGULAR_EXPRESSION "100  loss 0\\.0")

add_subdirectory(../abi abi)
add_subdirectory(${bindings}/python/tests python)

# The bindings, their examples and the installation. Nothing here builds the library a second time.
set(bindings ${PROJECT_SOURCE_DIR}/bindings)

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
target_link_libraries(lossrt_stand_ins PUBLIC lossrt_cuda_headers lossrt_sanitizers Threads::Threads)

# A program that needs a GPU, and checks itself. Where there is none it is skipped.
function(add_gpu_program name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_definitions(${name} PRIVATE ON_GPU)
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
add_gpu_program(tensor_parallel_simulated ${examples}/tensor_parallel.c ${simulated})
set_tests_properties(bindings.tensor_parallel_simulated PROPERTIES
                     SKIP_REGULAR_EXPRESSION "this build has code for architectures")
set_tests_properties(bindings.softmax_gpu bindings.softmax_simulated PROPERTIES
                     PASS_REGULAR_EXPRESSION "100  loss 0\\.0")

# The C++ binding's tests, linked once to the stand-ins and once to the CUDA runtime.
add_library(cpp_binding_tests OBJECT cpp_test.cpp)
target_link_libraries(cpp_binding_tests PUBLIC lossrt lossrt_cuda_headers GTest::gtest_main)
add_executable(cpp_simulated nccl_test.cpp)
target_link_libraries(cpp_simulated PRIVATE cpp_binding_tests ${simulated})
add_executable(cpp_on_gpu)
target_link_libraries(cpp_on_gpu PRIVATE cpp_binding_tests ${runtime})
add_test(NAME bindings.cpp COMMAND cpp_simulated --gtest_filter=Cpp*)
add_test(NAME bindings.nccl COMMAND cpp_simulated --gtest_filter=Nccl.*)
add_test(NAME bindings.cpp_on_gpu COMMAND cpp_on_gpu --gtest_filter=*/cuda)
set_tests_properties(bindings.cpp_on_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "there is no GPU")

add_subdirectory(${bindings}/python/tests python)

# The simulated CUDA driver, simulator/libcuda.so.1, its cuBLASLt, and its own tests.

# The driver loads it and provides its undefined symbols, so no program gets one without the other.
add_library(lossrt_simulated_cublaslt SHARED cublaslt.cpp)
set_target_properties(lossrt_simulated_cublaslt PROPERTIES
                      OUTPUT_NAME cublasLt SOVERSION 13 CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
target_include_directories(lossrt_simulated_cublaslt
                           PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lossrt_simulated_cublaslt
                      PRIVATE lossrt_sanitizers lossrt_cuda_headers fmt::fmt)
target_compile_options(lossrt_simulated_cublaslt PRIVATE -O1 -g1)

add_library(lossrt_simulator SHARED
            contexts.cpp devices.cpp driver.cpp fiber.cpp grid.cpp launches.cpp libraries.cpp
            memory.cpp primitives.cpp scheduler.cpp streams.cpp tensor_cores.cpp
            ${LOSSRT_KERNEL_MODULES})
set_target_properties(lossrt_simulator PROPERTIES
                      OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
target_include_directories(lossrt_simulator
                           PUBLIC ${PROJECT_SOURCE_DIR}/tests
                           PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lossrt_simulator
                      PUBLIC lossrt_sanitizers
                      PRIVATE lossrt_cuda_headers fmt::fmt Threads::Threads
                              lossrt_simulated_cublaslt ${CMAKE_DL_LIBS})
# A test that links the simulator must load it even if only dlopen asks for its symbols.
# DT_RPATH, unlike DT_RUNPATH, puts the simulated cuBLASLt before a real one on LD_LIBRARY_PATH.
target_link_options(lossrt_simulator PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                             LINKER:--disable-new-dtags
                                     PUBLIC LINKER:--no-as-needed)
# Checks on the lifetime of locals would give each of thousands of fibers a second stack.
target_compile_options(lossrt_simulator PRIVATE -O1 -g1 -fno-sanitize-address-use-after-scope
                       $<$<CXX_COMPILER_ID:GNU>:--param=asan-use-after-return=0>
                       $<$<CXX_COMPILER_ID:Clang>:-fsanitize-address-use-after-return=never>)

# AddressSanitizer finds the same bad accesses as these checks, which would double the compile time.
set(kernel_options -ffp-contract=off -fno-strict-aliasing
                   -fno-sanitize=null,pointer-overflow,object-size,vptr)
set_source_files_properties(${LOSSRT_KERNEL_MODULES} PROPERTIES
                            LANGUAGE CXX COMPILE_OPTIONS "${kernel_options}")
# Every barrier of every thread passes through these. They touch a kernel's memory only through
# explicit range checks and the intercepted memcpy, so instrumenting them would only cost time.
set_source_files_properties(fiber.cpp grid.cpp primitives.cpp scheduler.cpp tensor_cores.cpp
                            PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all;-fcf-protection=none")

find_package(GTest REQUIRED)
add_executable(simulator_test cublaslt_header_test.cpp driver_test.cpp faults_test.cpp)
# The simulator finds the tests' own kernels among the program's dynamic symbols.
set_target_properties(simulator_test PROPERTIES ENABLE_EXPORTS ON)
target_include_directories(simulator_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(simulator_test PRIVATE -O0 -g1)
target_link_libraries(simulator_test PRIVATE lossrt_simulator lossrt_cuda_headers GTest::gtest_main
                                             ${CMAKE_DL_LIBS})
add_test(NAME simulator COMMAND simulator_test)

# The lossrt command, tested as a user runs it.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(faulty_run MODULE faulty_run.c)
target_include_directories(faulty_run PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(faulty_run PRIVATE ${CMAKE_DL_LIBS})

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(subject npy run plan bench verify peers)
  add_test(NAME tool.${subject}
           COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                   ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py)
  set_property(TEST tool.${subject} PROPERTY ENVIRONMENT
               LOSSRT_TEST_BUILD=${PROJECT_BINARY_DIR} LOSSRT_TEST_ASAN=${asan_runtime})
endforeach()

add_executable(npy_mutation_test npy_mutation_test.cpp ${PROJECT_SOURCE_DIR}/tools/npy/npy.cpp)
target_include_directories(npy_mutation_test PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_compile_options(npy_mutation_test PRIVATE -O0)
target_link_libraries(npy_mutation_test PRIVATE lossrt_sanitizers fmt::fmt-header-only
                                                GTest::gtest_main)
add_test(NAME tool.npy_mutation COMMAND npy_mutation_test)

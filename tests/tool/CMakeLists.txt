# The lossrt command, tested as a user runs it.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(faulty_run MODULE faulty_run.c)
target_include_directories(faulty_run PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(faulty_run PRIVATE ${CMAKE_DL_LIBS})

add_library(simulated_bench MODULE simulated_bench.cpp ${PROJECT_SOURCE_DIR}/tools/device/elements.cpp)
target_include_directories(simulated_bench PRIVATE ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(simulated_bench PRIVATE lossrt_simulator)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(subject files axes run losses plan bench verify peers)
  add_test(NAME tool.${subject}
           COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                   ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py)
  set_property(TEST tool.${subject} PROPERTY ENVIRONMENT
               LOSSRT_TEST_BUILD=${PROJECT_BINARY_DIR} LOSSRT_TEST_ASAN=${asan_runtime})
endforeach()

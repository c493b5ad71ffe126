# The machine code that the build makes, which needs no GPU to read.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

lossrt_code_targets(targets 90a)
if(targets)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/hopper_only.fatbin)
  lossrt_add_fatbin(${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/hopper_only.cu ARCHITECTURES 90a)
  add_custom_target(hopper_only ALL DEPENDS ${fatbin})
endif()

add_test(NAME machine_code COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                                   ${CMAKE_CURRENT_SOURCE_DIR})
list(JOIN LOSSRT_CUDA_ARCHITECTURES , architectures)
set_property(TEST machine_code PROPERTY ENVIRONMENT LOSSRT_TEST_BUILD=${PROJECT_BINARY_DIR}
             LOSSRT_TEST_ARCHITECTURES=${architectures})

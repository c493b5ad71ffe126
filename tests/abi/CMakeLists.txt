# The ABI against every release's. The target `freeze_abi` records the current one.
add_pytest(abi test_abi.py)

add_custom_target(freeze_abi
                  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/baseline.py
                          $<TARGET_FILE:lossrt>
                  VERBATIM)

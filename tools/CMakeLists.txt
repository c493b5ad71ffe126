# Clients of the C ABI. The two libraries here leave lossrt itself unlinked, so that the tests can
# give them its sanitized build.
add_subdirectory(device)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/check/CMakeLists.txt)
  add_subdirectory(check)
endif()

# What other projects get: the targets' interfaces, the install rules and the tarball.

# Every header and no library, for programs that use the loader.
set(header_folders include bindings/c/include bindings/cpp/include)
list(TRANSFORM header_folders PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(lossrt_headers INTERFACE)
add_library(lossrt::headers ALIAS lossrt_headers)
set_target_properties(lossrt_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(lossrt_headers INTERFACE "$<BUILD_INTERFACE:${header_folders}>")
target_link_libraries(lossrt_headers INTERFACE ${CMAKE_DL_LIBS})
target_link_libraries(lossrt INTERFACE lossrt_headers)
target_link_libraries(lossrt_static INTERFACE lossrt_headers)

# All that is installed, and no test.
add_custom_target(lossrt_product DEPENDS lossrt lossrt_static $<TARGET_NAME_IF_EXISTS:lossrt_tool>)

# A parent project and the Python wheel choose their own files.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(install_by_default ON)
else()
  set(install_by_default OFF)
endif()
option(LOSSRT_INSTALL "Add the install rules" ${install_by_default})
if(NOT LOSSRT_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A project that enables only C would not add the C++ runtime that the static library needs.
set(runtime_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM runtime_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
target_link_libraries(lossrt_static INTERFACE "$<INSTALL_INTERFACE:${runtime_libraries}>")

install(TARGETS lossrt lossrt_static lossrt_headers EXPORT lossrt
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
list(TRANSFORM header_folders APPEND / OUTPUT_VARIABLE header_contents)
install(DIRECTORY ${header_contents} TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp)

if(TARGET lossrt_tool)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET lossrt_tool APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS lossrt_tool)
endif()

set(generated ${PROJECT_BINARY_DIR}/package_files)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lossrt)
write_basic_package_version_file(${generated}/lossrt-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(EXPORT lossrt NAMESPACE lossrt:: FILE lossrt-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/lossrt-config.cmake ${generated}/lossrt-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_flags ${runtime_libraries} ${CMAKE_DL_LIBS})
list(TRANSFORM private_flags PREPEND -l REGEX "^[^/-]")
list(JOIN private_flags " " private_flags)
configure_file(cmake/lossrt.pc.in ${generated}/lossrt.pc @ONLY)
install(FILES ${generated}/lossrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()

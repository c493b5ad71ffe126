# The extension module lossrt._core, and what the wheel holds beside the Python sources.

if(LOSSRT_PREBUILT_LIBRARY)
  if(NOT IS_ABSOLUTE "${LOSSRT_PREBUILT_LIBRARY}" OR NOT EXISTS "${LOSSRT_PREBUILT_LIBRARY}")
    message(FATAL_ERROR "LOSSRT_PREBUILT_LIBRARY is ${LOSSRT_PREBUILT_LIBRARY}; "
                        "it must be the absolute path of a liblossrt.so")
  endif()
  file(REAL_PATH ${LOSSRT_PREBUILT_LIBRARY} library)
  add_library(lossrt SHARED IMPORTED)
  set_target_properties(lossrt PROPERTIES IMPORTED_LOCATION ${library}
                        INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(lossrt_python NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN lossrt
                    extension/fields.cpp extension/launcher.cpp extension/layout.cpp
                    extension/module.cpp extension/shortcut.cpp)
target_compile_options(nanobind-static PRIVATE -w)  # not ours to keep free of warnings
target_link_libraries(lossrt_python PRIVATE lossrt lossrt_tables)
set_target_properties(lossrt_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN)
# DT_RPATH, unlike DT_RUNPATH, wins over a liblossrt of another version on LD_LIBRARY_PATH.
target_link_options(lossrt_python PRIVATE LINKER:--disable-new-dtags)

install(TARGETS lossrt_python LIBRARY DESTINATION lossrt COMPONENT python)
# A wheel cannot hold links, so the one copy goes by its soname.
install(PROGRAMS $<TARGET_FILE:lossrt> DESTINATION lossrt
        RENAME liblossrt.so.${PROJECT_VERSION_MAJOR} COMPONENT python)

# Compiles device code to compressed fatbins, and embeds files in a binary.

# lossrt_add_fatbin(<output> <source> [nvcc options...])
function(lossrt_add_fatbin output source)
  # The source has two levels, before and from sm_90, so the front end runs at most twice.
  set(before_90 "")
  set(from_90 "")
  foreach(architecture IN LISTS LOSSRT_CUDA_ARCHITECTURES)
    if(NOT architecture MATCHES "^[0-9]+$" OR architecture LESS 80)
      message(FATAL_ERROR "LOSSRT_CUDA_ARCHITECTURES takes numbers from 80 up: ${architecture}")
    elseif(architecture LESS 90)
      list(APPEND before_90 sm_${architecture})
    else()
      list(APPEND from_90 sm_${architecture})
    endif()
  endforeach()
  list(APPEND from_90 compute_90)
  list(JOIN from_90 , from_90)
  set(targets "-gencode=arch=compute_90,code=[${from_90}]")
  if(before_90)
    list(APPEND before_90 compute_80)
    list(JOIN before_90 , before_90)
    list(APPEND targets "-gencode=arch=compute_80,code=[${before_90}]")
  endif()

  cmake_path(GET output FILENAME name)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${LOSSRT_NVCC} -fatbin -std=c++20 --compress-mode=size ${targets}
            $<$<BOOL:${LOSSRT_WERROR}>:--Werror=all-warnings> ${ARGN}
            -MD -MF ${output}.d -o ${output} ${source}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMENT "Compiling ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# lossrt_embed(<output.cpp> <function> <root> <files...>)
# Defines `std::string_view <function>(std::string_view name)`, which returns the bytes of the file
# with that path under <root>, or an empty view. A zero byte follows each file.
function(lossrt_embed output function root)
  string(MAKE_C_IDENTIFIER ${function} prefix)
  set(data "")
  set(lookup "")
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH name ${root} ${file})
    string(MAKE_C_IDENTIFIER ${prefix}_${name} symbol)
    string(APPEND data
           "asm(R\"(.pushsection .rodata\n.balign 16\n${symbol}:\n.incbin \"${file}\"\n"
           "${symbol}_end:\n.byte 0\n.popsection)\");\n"
           "extern \"C\" __attribute__((visibility(\"hidden\"))) const char ${symbol}[], "
           "${symbol}_end[];\n")
    string(APPEND lookup "  if (name == \"${name}\") return {${symbol}, ${symbol}_end};\n")
  endforeach()
  string(REGEX MATCH "^(.*)::([^:]+)$" qualified ${function})
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT
       "#include <string_view>\n${data}namespace ${CMAKE_MATCH_1} {
std::string_view ${CMAKE_MATCH_2}(std::string_view name) {\n${lookup}  return {};\n}\n}\n")
  # The assembler, not the preprocessor, reads the files, so neither the dependency scan nor a
  # compiler cache sees them.
  set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS "${ARGN}"
                              COMPILE_OPTIONS -fno-lto)
endfunction()

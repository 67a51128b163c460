# Tests of what goes out to other machines: model files, the C API, and what a program is linked with.

add_executable(candor_portable shipping/portable.cpp)
candor_configure(candor_portable)
target_compile_options(candor_portable PRIVATE $<IF:$<BOOL:${CANDOR_MINIMAL}>,-Os,-O0>)
target_link_libraries(candor_portable PRIVATE candor)
if(NOT WIN32)
  target_link_options(candor_portable PRIVATE LINKER:--as-needed)  # As Debian's GCC does by itself.
endif()

add_executable(candor_core_alone shipping/core_alone.cpp)
candor_configure(candor_core_alone)
candor_look_inside(candor_core_alone PRIVATE core)
target_compile_options(candor_core_alone PRIVATE -O1)
target_link_libraries(candor_core_alone PRIVATE candor_core)
add_test(NAME portable.core_alone COMMAND candor_core_alone)

set(files ${CMAKE_CURRENT_BINARY_DIR}/files)
add_test(NAME portable.write COMMAND candor_portable write ${files})
set_tests_properties(portable.write PROPERTIES FIXTURES_SETUP files)

function(candor_files_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED files RESOURCE_LOCK files)
endfunction()
candor_files_test(portable.other_loops candor_portable check ${files})
set_tests_properties(portable.other_loops PROPERTIES ENVIRONMENT CANDOR_ISA=portable)
# scripts/cross_check.sh sets it.
if(CANDOR_NATIVE_FILES)
  candor_files_test(portable.native_files candor_portable check ${CANDOR_NATIVE_FILES})
endif()

function(candor_c_program name source)
  add_executable(${name} ${source})
  candor_configure(${name})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_link_libraries(${name} PRIVATE candor::c m)
  if(CANDOR_SANITIZERS)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)  # For the sanitizers' C++ runtimes.
  endif()
endfunction()

if(CANDOR_BUILD_C_API)
  candor_c_program(candor_from_c c_api/from_c.c)
  target_compile_definitions(candor_from_c PRIVATE ${candor_part_flags} CANDOR_VERSION="${PROJECT_VERSION}")
  candor_files_test(c_api.from_c candor_from_c ${files})

  set(page ${PROJECT_SOURCE_DIR}/docs/c-api.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  string(REGEX MATCH "```c\n([^`]*)```" sample "${text}")
  file(CONFIGURE OUTPUT samples/c_api.c CONTENT "@CMAKE_MATCH_1@" @ONLY)
  candor_c_program(candor_sample_c ${CMAKE_CURRENT_BINARY_DIR}/samples/c_api.c)
  candor_files_test(sample.c_api candor_sample_c ${files}/linear.candor)

  if(CANDOR_HDF5 AND NOT CANDOR_SANITIZERS AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME c_api.from_python
      COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/c_api/from_python.py $<TARGET_FILE:candor_c> ${default_shared})
    set_tests_properties(c_api.from_python PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

if(WIN32 OR CANDOR_SANITIZERS OR CANDOR_CUDA)
  return()
endif()

set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/shipping)
if(NOT CANDOR_MINIMAL)
  set(also_needed fmt z)
elseif(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME shipping.size COMMAND ${scripts}/size.sh ${CMAKE_STRIP} $<TARGET_FILE:candor_portable> 4000000)
endif()
add_test(NAME shipping.needs
  COMMAND ${scripts}/needs.sh $<TARGET_FILE:candor_portable> ${also_needed} $<$<BOOL:${CANDOR_ONEDNN}>:dnnl>
          COMMAND_EXPAND_LISTS)

add_executable(candor_portable_shared shipping/portable.cpp)
target_link_libraries(candor_portable_shared PRIVATE candor_shared)
target_compile_options(candor_portable_shared PRIVATE -O0)
candor_files_test(shipping.shared_library candor_portable_shared check ${files})
add_test(NAME shipping.exports COMMAND ${scripts}/exports.sh ${PROJECT_SOURCE_DIR} $<TARGET_FILE:candor_shared>
  $<$<BOOL:${CANDOR_BUILD_C_API}>:$<TARGET_FILE:candor_c>> COMMAND_EXPAND_LISTS)

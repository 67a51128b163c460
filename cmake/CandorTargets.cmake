# Gives one of Candor's own targets the project's compiler settings. None reaches a user's target.
function(candor_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow "$<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor;-Woverloaded-virtual>"
    $<$<BOOL:${CANDOR_WARNINGS_AS_ERRORS}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # It takes any reference that a call returns for one into the call's temporaries.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
  endif()
  if(MINGW)
    # Its GCC spills vectors to a stack that it has not aligned for them (GCC bug 54412).
    target_compile_options(${target} PRIVATE -Wa,-mbig-obj $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  endif()
  if(CANDOR_SANITIZERS)
    target_compile_options(${target} PRIVATE -fsanitize=${CANDOR_SANITIZERS} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${CANDOR_SANITIZERS})
  endif()
endfunction()

# The same for code that goes into the libraries. Its symbols are hidden unless they are declared otherwise.
function(candor_configure_objects target)
  candor_configure(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(NOT WIN32)
    # The sections let a linker drop what a program does not call.
    target_compile_options(${target} PRIVATE -fno-semantic-interposition -ffunction-sections -fdata-sections)
  endif()
endfunction()

# Gives `target` the headers and the flags of the component that this folder is.
function(candor_configure_sources target)
  candor_configure_objects(${target})
  target_include_directories(${target} PRIVATE include src internal)
  foreach(used IN LISTS component_uses)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${used}/include ${PROJECT_SOURCE_DIR}/${used}/internal)
  endforeach()
  target_link_libraries(${target} PRIVATE ${candor_fmt} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  if(NOT WIN32)
    target_compile_options(${target} PRIVATE "SHELL:-include ${CMAKE_CURRENT_BINARY_DIR}/exported.h")
  endif()
  # A user's static may call the library from its destructor, so none of ours may be gone by then.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wexit-time-destructors>
    $<$<CONFIG:Release>:${component_optimize}>)
  set_property(GLOBAL APPEND PROPERTY candor_objects $<TARGET_OBJECTS:${target}>)
endfunction()

# candor_component(<name> [OPTIMIZE <flag>] [USES <component>...] [EXCEPT <regex>...]) makes the static
# library candor_<name> from the sources in this folder's src/, but for those that match. Of a component
# that it uses it sees include/ and internal/; its users see only include/.
# The flag is for code with no inner loops, where -O3 would only take longer to compile. A minimal build has -Os.
function(candor_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTIMIZE "USES;EXCEPT")
  if(CANDOR_MINIMAL)
    set(arg_OPTIMIZE -Os)
  endif()
  set(target candor_${name})
  foreach(scope "" PARENT_SCOPE)
    set(component ${target} ${scope})
    set(component_uses "${arg_USES}" ${scope})
    set(component_optimize "${arg_OPTIMIZE}" ${scope})
  endforeach()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/*.cpp)
  foreach(pattern IN LISTS arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${pattern}")
  endforeach()
  add_library(${target} STATIC ${sources})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  candor_write_exports(${arg_USES} ${name})
  candor_configure_sources(${target})
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  list(TRANSFORM arg_USES PREPEND candor_)
  target_link_libraries(${target} PUBLIC ${arg_USES})
endfunction()

# Links the component, and so the shared library, with these.
function(candor_needs)
  target_link_libraries(${component} PRIVATE ${ARGN})
  set_property(GLOBAL APPEND PROPERTY candor_libraries ${ARGN})
endfunction()

# candor_part(<folder> [IF <option>] [NEEDS <library>...]) adds a folder of src/ to the component, as an
# object of its own, so that a program that never calls it is not linked with its libraries.
# With the option off, only its absent.cpp is built.
function(candor_part folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" IF NEEDS)
  if(arg_IF AND NOT ${arg_IF})
    target_sources(${component} PRIVATE src/${folder}/absent.cpp)
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/absent.cpp$")
  cmake_path(GET folder FILENAME name)
  add_library(${component}_${name} OBJECT ${sources})
  candor_configure_sources(${component}_${name})
  target_link_libraries(${component}_${name} PRIVATE ${arg_NEEDS})
  target_sources(${component} PRIVATE $<TARGET_OBJECTS:${component}_${name}>)
  candor_needs(${arg_NEEDS})
endfunction()

# Makes a shared library export only the symbols that match `patterns`, and hold only what those need.
function(candor_configure_shared target patterns)
  candor_configure(${target})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(WIN32 OR APPLE)
    return()
  endif()
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: @patterns@; local: *; };\n" @ONLY)
  # It is never unloaded, as OpenMP's threads outlive any call.
  target_link_options(${target} PRIVATE LINKER:--version-script=${script},--gc-sections,--as-needed,-z,nodelete)
endfunction()

# Lets a test, a benchmark or a fuzzer see all of some components' headers. It has to link the static libraries.
function(candor_look_inside target scope)
  foreach(component IN LISTS ARGN)
    target_include_directories(${target} ${scope}
      ${PROJECT_SOURCE_DIR}/${component}/src ${PROJECT_SOURCE_DIR}/${component}/internal)
  endforeach()
endfunction()

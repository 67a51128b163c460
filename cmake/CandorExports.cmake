# What the public headers declare is what a shared library exports. Each source reads them first, through
# a file that is written here, so no declaration needs a macro.

# Sets `result` to the declarations of the classes that the public headers name but do not define.
function(candor_find_opaque_classes result)
  list(TRANSFORM candor_components REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/include/*.h" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE headers ${patterns})
  set(all "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(APPEND all "${text}")
  endforeach()
  string(REPLACE ";" "$" all "${all}")  # It would split a list.
  string(REGEX MATCHALL "\n(class|struct) [A-Z][A-Za-z]+[$]" named "${all}")
  list(REMOVE_DUPLICATES named)
  set(opaque "")
  foreach(declaration IN LISTS named)
    string(REPLACE "$" "" declaration "${declaration}")
    if(NOT all MATCHES "${declaration}[ <]")
      string(APPEND opaque "${declaration};")
    endif()
  endforeach()
  set(${result} "${opaque}" PARENT_SCOPE)
endfunction()

# Writes exported.h for this folder, with the headers of these components.
function(candor_write_exports)
  # Declared first, they stay hidden.
  candor_find_opaque_classes(opaque)
  set(text "namespace candor::detail {${opaque}\n}\n#pragma GCC visibility push(default)\n")
  foreach(component IN LISTS ARGN)
    set(folder ${PROJECT_SOURCE_DIR}/${component}/include)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.h)
    list(REMOVE_ITEM headers candor/eigen.h)
    list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
    string(APPEND text ${headers})
  endforeach()
  file(CONFIGURE OUTPUT exported.h CONTENT "${text}#pragma GCC visibility pop\n")
endfunction()

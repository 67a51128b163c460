# All the components together: `candor` for their static libraries, and `candor_shared` as one shared one.

add_library(candor INTERFACE)
target_link_libraries(candor INTERFACE candor_interop candor_train)
if(CANDOR_MINIMAL AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Debian's archive of zlib can go into a shared library only if its symbols stay there.
  set(candor_link_flags -Wl,--gc-sections -Wl,--exclude-libs,libz.a)
  target_link_options(candor_core INTERFACE ${candor_link_flags})
endif()

if(NOT WIN32)
  get_property(objects GLOBAL PROPERTY candor_objects)
  get_property(libraries GLOBAL PROPERTY candor_libraries)
  add_library(candor_shared SHARED ${objects})
  # Functions, then what belongs to classes, then the statics of inline functions.
  candor_configure_shared(candor_shared "_ZN6candor*;_ZNK6candor*;_ZNKR6candor*;_ZNKO6candor*;_ZNR6candor*;_ZNO6candor*;\
_ZT?N6candor*;_ZThn*_N6candor*;_ZThn*_NK6candor*;_ZZN6candor*;_ZGVZN6candor*")
  target_link_libraries(candor_shared PRIVATE ${libraries} ${candor_fmt})
  foreach(component IN LISTS candor_components)
    target_include_directories(candor_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${component}/include>)
  endforeach()
  target_include_directories(candor_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Its users share the layouts of its structs, which any minor release may extend.
  set_target_properties(candor_shared PROPERTIES OUTPUT_NAME candor EXPORT_NAME candor LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BUILD_SHARED_LIBS}>>)
elseif(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "On Windows, Candor's C++ library is static. Its DLL is the C API: leave out BUILD_SHARED_LIBS.")
endif()

foreach(name IN LISTS candor_components ITEMS candor)
  if(BUILD_SHARED_LIBS)
    add_library(candor::${name} ALIAS candor_shared)
  elseif(name STREQUAL "candor")
    add_library(candor::candor ALIAS candor)
  else()
    add_library(candor::${name} ALIAS candor_${name})
  endif()
endforeach()

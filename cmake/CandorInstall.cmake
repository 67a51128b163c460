# The package files for CMake and pkg-config, and CPack's .deb.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/candor)

# A .pc file names the headers from the prefix, which is the form that vcpkg redirects for its debug build.
set(prefix ${CMAKE_INSTALL_PREFIX}/)
cmake_path(RELATIVE_PATH prefix BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE libdir_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${prefix} OUTPUT_VARIABLE prefix_to_includedir)

# Installs <name>.pc. The arguments after the name are its link line.
function(candor_install_pc name)
  list(JOIN ARGN " " link_line)
  configure_file(cmake/candor.pc.in ${name}.pc.in @ONLY)
  file(GENERATE OUTPUT ${name}.pc INPUT ${PROJECT_BINARY_DIR}/${name}.pc.in)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

foreach(component IN LISTS candor_components)
  install(DIRECTORY ${component}/include/ TYPE INCLUDE)
endforeach()

if(BUILD_SHARED_LIBS)
  install(TARGETS candor_shared EXPORT candor-targets)
  candor_install_pc(candor -lcandor)
else()
  list(TRANSFORM candor_components PREPEND candor_ OUTPUT_VARIABLE archives)
  install(TARGETS candor ${archives} EXPORT candor-targets)
  list(REVERSE archives)
  list(TRANSFORM archives PREPEND -l)
  get_property(needed GLOBAL PROPERTY candor_libraries)
  list(APPEND needed ${candor_fmt})
  # These are headers, or are spelt otherwise.
  list(FILTER needed EXCLUDE REGEX "BUILD_INTERFACE|^(MPI|OpenMP|Threads)::")
  list(REMOVE_DUPLICATES needed)
  list(TRANSFORM needed REPLACE ".+" "$<TARGET_LINKER_FILE:\\0>")
  if(CANDOR_MPI)
    list(APPEND needed ${MPI_CXX_LIBRARIES})
  endif()
  candor_install_pc(candor ${archives} ${needed} ${OpenMP_CXX_LIBRARIES} -pthread ${candor_link_flags})
endif()

if(CANDOR_BUILD_C_API)
  install(DIRECTORY c_api/include/ TYPE INCLUDE)
  install(TARGETS candor_c EXPORT candor-c-targets)
  install(EXPORT candor-c-targets NAMESPACE candor:: DESTINATION ${package_dir})
  candor_install_pc(candor_c -lcandor_c)
endif()
if(CANDOR_BUILD_CLI)
  install(TARGETS candor_cli)
endif()
install(FILES LICENSE TYPE DOC)

install(EXPORT candor-targets NAMESPACE candor:: DESTINATION ${package_dir})
configure_package_config_file(cmake/candor-config.cmake.in candor-config.cmake
                              INSTALL_DESTINATION ${package_dir} NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(candor-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/candor-config.cmake
              ${PROJECT_BINARY_DIR}/candor-config-version.cmake
              cmake/CandorLibraries.cmake
              cmake/FindOneDNN.cmake
        DESTINATION ${package_dir})

# Only shared libraries can say which packages they depend on. The deb preset builds those.
if(PROJECT_IS_TOP_LEVEL AND BUILD_SHARED_LIBS)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Candor authors")
  set(CPACK_PACKAGE_DESCRIPTION "The headers, the shared libraries, their package files and the candor command.")
  set(CPACK_DEBIAN_PACKAGE_NAME libcandor-dev)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()

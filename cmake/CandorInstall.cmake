include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/candor)
install(TARGETS candor EXPORT candor-targets)
install(EXPORT candor-targets NAMESPACE candor:: DESTINATION ${package_dir})

configure_package_config_file(cmake/candor-config.cmake.in candor-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(candor-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/candor-config.cmake
              ${PROJECT_BINARY_DIR}/candor-config-version.cmake
              cmake/FindLibCSV.cmake
              cmake/FindOneDNN.cmake
              cmake/FindUtf8proc.cmake
        DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)

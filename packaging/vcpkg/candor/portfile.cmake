# An overlay port, which builds the checkout that it lies in.
cmake_path(SET SOURCE_PATH NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../..")

if(VCPKG_TARGET_IS_WINDOWS)
  set(VCPKG_LIBRARY_LINKAGE static)
endif()
vcpkg_check_features(OUT_FEATURE_OPTIONS parts
  FEATURES curl CANDOR_CURL images CANDOR_IMAGES tensorboard CANDOR_TENSORBOARD text CANDOR_TEXT)

# The C API is always a shared library.
set(VCPKG_POLICY_DLLS_IN_STATIC_LIBRARY enabled)
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS -DCANDOR_MINIMAL=ON ${parts})
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/candor)
vcpkg_fixup_pkgconfig()
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share"
  "${CURRENT_PACKAGES_DIR}/share/doc")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")

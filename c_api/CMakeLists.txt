# It has the static libraries inside it, so it stands alone.
add_library(candor_c SHARED src/errors.cpp src/inference.cpp src/models.cpp src/options.cpp src/settings.cpp
  src/tensors.cpp src/training.cpp)
add_library(candor::c ALIAS candor_c)
candor_configure_shared(candor_c "candor_*")
# Its functions and structs never change, so nor does its soname. Its users need no C++.
set_target_properties(candor_c PROPERTIES EXPORT_NAME c VERSION 1.${PROJECT_VERSION} SOVERSION 1
  INTERFACE_COMPILE_FEATURES "")
target_compile_definitions(candor_c PRIVATE CANDOR_BUILDS_C_API)
target_compile_options(candor_c PRIVATE $<$<CONFIG:Release>:-Os>)
target_include_directories(candor_c PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
foreach(component IN LISTS candor_components)
  target_include_directories(candor_c PRIVATE ../${component}/internal)
endforeach()
target_link_libraries(candor_c PRIVATE candor ${candor_fmt})

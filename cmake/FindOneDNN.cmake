# Finds oneDNN and defines OneDNN::OneDNN. Set OneDNN_ROOT to prefer one installation.
#
# oneDNN's own package file is not used: Debian's asks for the OpenCL SDK, which the CPU engine does
# not need.

find_path(OneDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp PATH_SUFFIXES include)
find_library(OneDNN_LIBRARY dnnl PATH_SUFFIXES lib)
mark_as_advanced(OneDNN_INCLUDE_DIR OneDNN_LIBRARY)

if(OneDNN_INCLUDE_DIR)
  file(STRINGS "${OneDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h" OneDNN_VERSION
       REGEX "^#define DNNL_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" OneDNN_VERSION "${OneDNN_VERSION}")
  list(JOIN OneDNN_VERSION . OneDNN_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OneDNN
  REQUIRED_VARS OneDNN_LIBRARY OneDNN_INCLUDE_DIR
  VERSION_VAR OneDNN_VERSION
  REASON_FAILURE_MESSAGE "Install libdnnl-dev 2.2 or later, or set OneDNN_ROOT.")

if(OneDNN_FOUND AND NOT TARGET OneDNN::OneDNN)
  add_library(OneDNN::OneDNN SHARED IMPORTED)
  set_target_properties(OneDNN::OneDNN PROPERTIES
    IMPORTED_LOCATION "${OneDNN_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${OneDNN_INCLUDE_DIR}")
endif()

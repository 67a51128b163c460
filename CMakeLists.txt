cmake_minimum_required(VERSION 3.22)
project(candor VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A deep-learning training library that reports mistakes where they were made")

option(CANDOR_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CANDOR_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(CANDOR_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CANDOR_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)
set(CANDOR_SANITIZERS "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(CandorTargets)

if(PROJECT_IS_TOP_LEVEL)
  # Where ./run puts oneDNN 3. OneDNN_ROOT comes before it, and the system's copy after.
  set(cache_home "$ENV{XDG_CACHE_HOME}")
  if(NOT cache_home)
    set(cache_home "$ENV{HOME}/.cache")
  endif()
  set(OneDNN_HINTS "${cache_home}/candor/onednn" $ENV{CONDA_PREFIX})
endif()

find_package(OneDNN 2.2 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

set(MPI_CXX_SKIP_MPICXX ON)
if(NOT DEFINED CANDOR_MPI)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
option(CANDOR_MPI "Train across hosts with MPI; on by default where MPI is found" ${MPI_CXX_FOUND})
if(CANDOR_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
endif()

# Each sees only those before it.
add_subdirectory(core)
add_subdirectory(layers)
add_subdirectory(optim)
add_subdirectory(data)
add_subdirectory(distribute)
add_subdirectory(train)

add_library(candor INTERFACE)
add_library(candor::candor ALIAS candor)
target_link_libraries(candor INTERFACE candor::train)

include(CandorInstall)

if(CANDOR_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(CANDOR_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(CANDOR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

option(CANDOR_UNIT_TESTS "Build the tests that use GoogleTest, beside those of whole programs" ON)

cmake_path(SET default_shared NORMALIZE "${PROJECT_SOURCE_DIR}/../shared")
list(TRANSFORM candor_parts REPLACE ".+" "CANDOR_\\0=1" OUTPUT_VARIABLE present)
list(TRANSFORM candor_absent_parts REPLACE ".+" "CANDOR_\\0=0" OUTPUT_VARIABLE absent)
set(candor_part_flags ${present} ${absent})

include(shipping.cmake)
if(NOT CANDOR_UNIT_TESTS)
  return()
endif()

if(CMAKE_CROSSCOMPILING)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0)
  target_compile_options(gmock PRIVATE -O0)
else()
  find_package(GTest REQUIRED CONFIG)
endif()
include(GoogleTest)

add_library(candor_test_support OBJECT distribute/scenario.cpp support/main.cpp support/support.cpp)
candor_configure(candor_test_support)
target_include_directories(candor_test_support PUBLIC .)
candor_look_inside(candor_test_support PUBLIC core data train)
target_compile_definitions(candor_test_support PUBLIC CANDOR_DEFAULT_SHARED="${default_shared}" ${candor_part_flags})
# The tests spend their time in the library, and compile several times faster unoptimized.
target_compile_options(candor_test_support PUBLIC -O0)
target_link_libraries(candor_test_support PUBLIC candor GTest::gmock ${candor_fmt} OpenMP::OpenMP_CXX)

# Compiled apart from their programs, as cuda.cmake links them once more.
function(candor_test_cases name)
  add_library(${name} OBJECT ${ARGN})
  candor_configure(${name})
  target_link_libraries(${name} PRIVATE candor_test_support)
endfunction()

function(candor_test_program name)
  add_executable(${name} ${ARGN})
  candor_configure(${name})
  target_link_libraries(${name} PRIVATE candor_test_support)
endfunction()

file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  core/*.cpp layers/*.cpp optim/*.cpp data/*.cpp train/*.cpp mistakes/*.cpp interop/*.cpp)
list(FILTER cases EXCLUDE REGEX "train/host_test")

# Leaves out the sources that match `pattern` unless the part is in the build. They need these libraries.
macro(candor_part_tests part pattern)
  if(CANDOR_${part})
    list(APPEND test_libraries ${ARGN})
  else()
    list(FILTER cases EXCLUDE REGEX "${pattern}")
  endif()
endmacro()
candor_part_tests(CSV "data/csv_")
candor_part_tests(IMAGES "data/images_|interop/tensorboard_" JPEG::JPEG)
candor_part_tests(TEXT "data/vocabulary_|interop/tokenizer_")
candor_part_tests(HDF5 "interop/keras_" LibHDF5::LibHDF5 LibZip::LibZip)
candor_part_tests(ONNX "interop/onnx_import_" ${candor_onnx})
candor_part_tests(TENSORBOARD "interop/tensorboard_")

if(WIN32)
  list(FILTER cases EXCLUDE REGEX "interop/hub_|interop/mock_server")  # The server has POSIX's sockets.
endif()

candor_test_cases(candor_test_cases support/oracle.cpp ${cases})
target_link_libraries(candor_test_cases PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json ${candor_zlib} ${test_libraries})
candor_look_inside(candor_test_cases PRIVATE layers optim interop)

candor_test_program(candor_tests)
target_link_libraries(candor_tests PRIVATE candor_test_cases)

# A program of their own, so that ThreadSanitizer needs to build no more than these.
candor_test_cases(candor_replica_cases
  cuda/device_test.cpp
  cuda/gpu_test.cpp
  distribute/equivalence_test.cpp
  distribute/faults_test.cpp
  distribute/strategy_test.cpp
  train/host_test.cpp)
candor_test_program(candor_replica_tests)
target_link_libraries(candor_replica_tests PRIVATE candor_replica_cases)

# Under qemu these take minutes each, start processes, or need a limit on memory, which it ignores.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu)
  set(not_emulated :*FiftyTimes*:*MemoryIsFlat*:Mutation.*:*FitOnlyWithoutTheirOptimizer)
endif()

# Tests run side by side, so waiting threads must not spin.
foreach(program candor_tests candor_replica_tests)
  if(NOT CANDOR_SANITIZERS)
    gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER "-DISABLED_*:Gpu.*${not_emulated}"
      DISCOVERY_TIMEOUT 60
      PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 300)
    continue()
  endif()
  # A sanitized process is slow to start, so each runs many tests. Those left out repeat others at length.
  foreach(shard RANGE 2)
    add_test(NAME ${program}.${shard}
      COMMAND ${program} --gtest_filter=-Gpu.*:*FiftyTimes*:Real*:Pretrained.*:Mutation.*:Count/*/4:Count/*/8:*AFileKeepsTheAxesOpen:*LeavesNoTraceOnReplicas)
    set_tests_properties(${program}.${shard} PROPERTIES TIMEOUT 900
      ENVIRONMENT "OMP_WAIT_POLICY=passive;GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endforeach()

# The numerical tests again, under another setting.
if(CANDOR_SANITIZERS)
  set(numerical Matmul*:Convolution.All*:Convolution.Winograd*:Pooling*:BatchNorm.*)
else()
  set(numerical Matmul*:Convolution*:Pooling*:*NaiveWindows*:BatchNorm*:Fusion*:*Oracle*:Elementwise*:Softmax*:Reduce*:Gradient*:Optimizer.A*:Muon*)
endif()
function(candor_variant name setting)
  add_test(NAME variant.${name} COMMAND candor_tests --gtest_brief=1 --gtest_filter=${numerical})
  set_tests_properties(variant.${name} PROPERTIES ENVIRONMENT "${setting};OMP_WAIT_POLICY=passive")
endfunction()
candor_variant(unfused CANDOR_OPTIMIZE=0)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  candor_variant(portable CANDOR_ISA=portable)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CANDOR_SANITIZERS)
  candor_variant(avx2 CANDOR_ISA=avx2)
  set(numerical *Bfloat16*)
  candor_variant(no_amx CANDOR_ISA=avx512)
endif()

add_test(NAME variant.unfused_replicas COMMAND candor_replica_tests --gtest_brief=1 --gtest_filter=*/3:ReplicaFault.*)
set_tests_properties(variant.unfused_replicas PROPERTIES ENVIRONMENT "CANDOR_OPTIMIZE=0;OMP_WAIT_POLICY=passive")

if(CANDOR_MPI)
  include(workers.cmake)
endif()
if(CANDOR_CUDA)
  include(cuda.cmake)
endif()
if(NOT CANDOR_SANITIZERS AND NOT CMAKE_CROSSCOMPILING)
  include(programs.cmake)
endif()

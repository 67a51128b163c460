find_package(GTest REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

cmake_path(SET default_shared NORMALIZE "${PROJECT_SOURCE_DIR}/../shared")

add_executable(candor_tests
  support/main.cpp
  support/oracle.cpp
  support/support.cpp
  core/array_test.cpp
  core/autograd_test.cpp
  core/diagnostics_test.cpp
  core/elementwise_test.cpp
  core/fusion_test.cpp
  core/gradient_test.cpp
  core/nn_test.cpp
  core/plan_test.cpp
  core/random_test.cpp
  core/tensor_test.cpp
  layers/built_in_test.cpp
  layers/functional_test.cpp
  layers/module_test.cpp
  layers/oracle_test.cpp
  optim/optimizer_test.cpp
  optim/oracle_test.cpp
  data/dataset_test.cpp
  data/readers_test.cpp
  train/checks_test.cpp
  train/failure_cases_test.cpp
  train/fit_test.cpp
  train/oracle_test.cpp)
candor_configure(candor_tests)
target_include_directories(candor_tests PRIVATE . ../core/src ../train/src)
target_compile_definitions(candor_tests PRIVATE CANDOR_DEFAULT_SHARED="${default_shared}")
# The tests spend their time in the library, and compile several times faster unoptimized.
target_compile_options(candor_tests PRIVATE -O0)
target_precompile_headers(candor_tests PRIVATE support/support.h)
target_link_libraries(candor_tests PRIVATE
  candor::candor GTest::gmock nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)

# Tests run side by side, so waiting threads must not spin.
gtest_discover_tests(candor_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

# The numerical tests again, under another setting.
function(candor_variant name setting)
  add_test(NAME variant.${name} COMMAND candor_tests --gtest_brief=1
    --gtest_filter=*Oracle*:Elementwise*:Softmax*:Reduce*:Matmul*:Convolution*:Pooling*:BatchNorm*:Fusion*:Gradient*:Optimizer.A*)
  set_tests_properties(variant.${name} PROPERTIES ENVIRONMENT "${setting};OMP_WAIT_POLICY=passive")
endfunction()
candor_variant(unfused CANDOR_OPTIMIZE=0)
candor_variant(portable CANDOR_ISA=portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  candor_variant(avx2 CANDOR_ISA=avx2)
endif()

if(NOT CANDOR_SANITIZERS)
  include(programs.cmake)
endif()

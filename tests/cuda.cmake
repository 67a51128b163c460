# The same tests on GPUs: on each one that is present, and on a simulated pair, which takes the
# place of NVIDIA's libraries when the program is linked.

add_library(candor_simulator OBJECT
  cuda/simulator/cublas.cpp cuda/simulator/cudnn.cpp cuda/simulator/nccl.cpp cuda/simulator/runtime.cpp)
candor_configure(candor_simulator)
target_include_directories(candor_simulator PRIVATE . ../core/include ../core/src)
target_include_directories(candor_simulator SYSTEM
  PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CuDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})
target_compile_options(candor_simulator PRIVATE -O1)

candor_test_program(candor_simulated_tests cuda/traffic_test.cpp)
target_link_libraries(candor_simulated_tests PRIVATE candor_simulator candor_test_cases candor_replica_cases)
target_link_options(candor_simulated_tests PRIVATE LINKER:--as-needed)

# What is left out is about the CPU's own kernels and threads, or computes next to nothing.
set(on_a_gpu *)

function(candor_gpu_test name environment)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment};OMP_WAIT_POLICY=passive" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

candor_gpu_test(gpu.back_end CANDOR_TEST_DEVICE=gpus candor_tests --gtest_filter=${on_a_gpu})
candor_gpu_test(gpu.replicas CANDOR_TEST_DEVICE=gpus candor_replica_tests --gtest_filter=${on_a_gpu})

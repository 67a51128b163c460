# The same tests on GPUs: on each one that is present, and on a simulated pair, which takes the
# place of NVIDIA's libraries when the program is linked.

add_library(candor_simulator OBJECT
  cuda/simulator/cublas.cpp cuda/simulator/cudnn.cpp cuda/simulator/kernels.cpp
  cuda/simulator/nccl.cpp cuda/simulator/runtime.cpp)
candor_configure(candor_simulator)
target_include_directories(candor_simulator PRIVATE . ../core/include)
candor_look_inside(candor_simulator PRIVATE core)
target_include_directories(candor_simulator SYSTEM
  PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CuDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})
target_compile_options(candor_simulator PRIVATE -O1)

target_sources(candor_replica_cases PRIVATE cuda/kernels_test.cpp cuda/nccl_test.cpp)
target_include_directories(candor_replica_cases SYSTEM
  PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CuDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

candor_test_program(candor_simulated_tests cuda/traffic_test.cpp)
target_link_libraries(candor_simulated_tests PRIVATE candor_simulator candor_test_cases candor_replica_cases)
target_link_options(candor_simulated_tests PRIVATE LINKER:--as-needed)

# A real GPU runs nearly all tests. The simulator is slow, and runs those of the kernels.
set(back_end *Oracle*:Activations.*:Array.*:Augment.*:BatchNorm.*:*Convolution.*:Diagnostics.*:Elementwise.*:Fusion.*)
string(APPEND back_end :*NaiveWindows.*/float32:Matmul.*:Muon.*:Plans.*:Pooling.*:Random.*:Reduce.*:Softmax.*:Split.*:Step.*)
string(APPEND back_end :Variable.*:LossMistake.*:AttentionOp.*:Recurrent.*:Sorting.*:SparseUpdates.*:DTypes.*Overflows*:DTypes.Float64*)
set(left_out *DoesNotDrift:Convolution.*Bfloat16*:Fusion.ADoubled*)
if(CANDOR_SANITIZERS)
  string(APPEND left_out :Convolution.Wi*:Count/*/1:Count/*/4:Count/*/8)
else()
  string(APPEND back_end :Autograd.*:Gradient.*:Fit.*:Transaction.*:ReplicaMistake.*:Valid.*)
endif()
set(replicas Gpu.*:Device.*:Count/*:Mirrored*:ReplicaFault.*:Strategy.*)

function(candor_gpu_test name environment program filter)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE:${program}> --gtest_brief=1 --gtest_filter=${filter}-${left_out})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment};OMP_WAIT_POLICY=passive" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

add_test(NAME gpu.back_end COMMAND candor_tests --gtest_brief=1)
add_test(NAME gpu.replicas COMMAND candor_replica_tests --gtest_brief=1)
set_tests_properties(gpu.back_end gpu.replicas PROPERTIES
  ENVIRONMENT "CANDOR_TEST_DEVICE=gpus;OMP_WAIT_POLICY=passive" SKIP_RETURN_CODE 77 TIMEOUT 900)

set(simulated candor_simulated_tests)
candor_gpu_test(simulated_gpu.back_end CANDOR_TEST_DEVICE=gpu:1 ${simulated} ${back_end})
candor_gpu_test(simulated_gpu.replicas CANDOR_TEST_DEVICE=gpu:0 ${simulated} ${replicas})
candor_gpu_test(simulated_gpu.traffic CANDOR_TEST_DEVICE=gpu:0 ${simulated} GpuTraffic.*)
candor_gpu_test(simulated_gpu.unfused "CANDOR_TEST_DEVICE=gpu:0;CANDOR_OPTIMIZE=0" ${simulated} Gpu.Trains*:Gpu.AFailure*)
candor_gpu_test(simulated_gpu.profile "CANDOR_TEST_DEVICE=gpu:0;CANDOR_PROFILE=1" ${simulated} Gpu.AProgram*)
set_tests_properties(simulated_gpu.profile PROPERTIES PASS_REGULAR_EXPRESSION "PASSED.*conv: cuDNN" FAIL_REGULAR_EXPRESSION FAILED)
candor_gpu_test(simulated_gpu.no_driver "SIMULATED_DRIVER=0;CANDOR_TEST_REASON=no NVIDIA driver" ${simulated} Device.*)
candor_gpu_test(simulated_gpu.old_driver "SIMULATED_DRIVER=11040;CANDOR_TEST_REASON=is for CUDA 11.4" ${simulated} Device.*)
candor_gpu_test(simulated_gpu.none_visible "SIMULATED_GPUS=0;CANDOR_TEST_REASON=finds no GPU" ${simulated} Device.*)
if(CANDOR_MPI)
  target_link_libraries(${simulated} PRIVATE candor_worker_cases)
  candor_gpu_test(simulated_gpu.workers "CANDOR_TEST_DEVICE=gpu:0;${mpirun_environment}" ${simulated} Workers.*
    ${MPIEXEC_EXECUTABLE} -np 2)
endif()

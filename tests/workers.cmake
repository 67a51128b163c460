# Tests of several processes under Open MPI's mpirun.

candor_test_cases(candor_worker_cases distribute/workers_test.cpp)
candor_test_program(candor_worker_tests)
target_link_libraries(candor_worker_tests PRIVATE candor_worker_cases)
set(worker_tests $<TARGET_FILE:candor_worker_tests>)
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/distribute)

# Open MPI keeps memory until the process ends, which LeakSanitizer would report.
set(mpirun_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=vader,self
  OMP_WAIT_POLICY=passive ASAN_OPTIONS=detect_leaks=0)

function(candor_mpi_test name)
  add_test(NAME workers.${name} COMMAND ${ARGN})
  set_tests_properties(workers.${name} PROPERTIES
    ENVIRONMENT "${mpirun_environment}" PROCESSORS 2 TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

set(all_agree --gtest_brief=1 --gtest_filter=Workers.*)
candor_mpi_test(3_ranks ${MPIEXEC_EXECUTABLE} -np 3 ${worker_tests} ${all_agree})
set(lose ${scripts}/lost_worker.sh ${MPIEXEC_EXECUTABLE} ${worker_tests})
set(silent "worker-lost.*worker 1 did not answer within 4 s")
candor_mpi_test(frozen_in_mid_step ${lose} FrozenInMidStep ${silent})
if(CANDOR_SANITIZERS)
  return()  # The rest take the same paths, and mostly wait.
endif()

candor_mpi_test(2_ranks ${MPIEXEC_EXECUTABLE} -np 2 ${worker_tests} ${all_agree})
candor_mpi_test(two_hosts ${scripts}/two_hosts.sh ${MPIEXEC_EXECUTABLE} ${worker_tests} ${all_agree})
candor_mpi_test(killed ${lose} Killed "rank 1 .*exited on signal 9")
candor_mpi_test(killed_and_not_noticed_by_mpirun ${lose} Killed ${silent} --enable-recovery)
candor_mpi_test(frozen ${lose} Frozen ${silent})
candor_mpi_test(frozen_at_the_end ${lose} FrozenAtTheEnd ${silent})
candor_mpi_test(busy ${lose} Busy ${silent})
candor_mpi_test(finished_early ${lose} Finished "worker-lost.*worker 1 ended its program")

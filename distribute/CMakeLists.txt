candor_component(distribute OPTIMIZE -O2 USES core data EXCEPT src/mpi/)
candor_needs(OpenMP::OpenMP_CXX Threads::Threads)

candor_part(mpi IF CANDOR_MPI NEEDS MPI::MPI_CXX)
set_source_files_properties(src/multi_worker.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

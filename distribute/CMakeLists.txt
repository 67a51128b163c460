if(CANDOR_MPI)
  set(network mpi/network.cpp mpi/world.cpp)
else()
  set(network mpi/absent.cpp)
endif()

candor_component(distribute OPTIMIZE -O2 USES core data SOURCES
  combine.cpp
  conference.cpp
  disagreement.cpp
  distribute.cpp
  placement.cpp
  reducer.cpp
  shared_state.cpp
  strategy.cpp
  team.cpp
  workers.cpp
  ${network})
target_link_libraries(candor_distribute PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
if(CANDOR_MPI)
  target_link_libraries(candor_distribute PRIVATE MPI::MPI_CXX)
endif()

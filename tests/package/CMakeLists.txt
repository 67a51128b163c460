# A user's project, built against an installed Candor, or one that it fetches from REPOSITORY.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(candor GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(candor)
  if(TARGET candor_tests OR TARGET cifar10 OR TARGET candor_bench
     OR CMAKE_CXX_FLAGS OR CMAKE_BUILD_TYPE OR CMAKE_UNITY_BUILD)
    message(FATAL_ERROR "Candor's targets or settings have leaked into its parent")
  endif()
else()
  find_package(candor 0.1 QUIET COMPONENTS no_such_part)
  if(candor_FOUND)
    message(FATAL_ERROR "A component that does not exist was found")
  endif()
  find_package(candor 0.1 REQUIRED COMPONENTS train)
endif()

add_executable(app ${SOURCE})
target_link_libraries(app PRIVATE candor::candor)
target_compile_options(app PRIVATE -Wall -Wextra -Werror)

add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE candor::candor)
target_link_options(plugin PRIVATE LINKER:-z,nodelete)

find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

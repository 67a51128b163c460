# A user's project, built against an installed Candor.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)

find_package(candor 0.1 REQUIRED)
add_executable(app ${SOURCE})
target_link_libraries(app PRIVATE candor::candor)
target_compile_options(app PRIVATE -Wall -Wextra -Werror)

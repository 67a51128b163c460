find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)

add_executable(candor_bench all_reduce.cpp calls.cpp checks.cpp fma_peak.cpp loops.cpp main.cpp train_step.cpp transformers.cpp workloads.cpp)
candor_configure(candor_bench)
target_link_libraries(candor_bench PRIVATE candor benchmark::benchmark CLI11::CLI11 ${candor_fmt})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
# The checks have no switch, so they are timed by themselves.
candor_look_inside(candor_bench PRIVATE core optim data train)

add_executable(candor_bench_csv csv.cpp)
candor_configure(candor_bench_csv)
target_link_libraries(candor_bench_csv PRIVATE candor_data)

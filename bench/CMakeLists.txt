find_package(benchmark REQUIRED)

add_executable(candor_bench all_reduce.cpp main.cpp train_step.cpp workloads.cpp)
candor_configure(candor_bench)
target_link_libraries(candor_bench PRIVATE candor::candor benchmark::benchmark)

add_executable(candor_bench_csv csv.cpp)
candor_configure(candor_bench_csv)
target_link_libraries(candor_bench_csv PRIVATE candor::data)

# Tests of whole programs: ones that must not compile, the docs' samples, the example, and a user's
# project on an installed Candor.

add_library(compile_fail_control OBJECT compile_fail/mistakes.cpp)
candor_configure(compile_fail_control)
target_link_libraries(compile_fail_control PRIVATE candor::candor)

function(candor_compile_fail mistake message)
  add_test(NAME compile_fail.${mistake} COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_fail/expect.sh ${mistake} "${message}" ${CMAKE_CXX_COMPILER}
            "-I$<JOIN:$<TARGET_PROPERTY:compile_fail_control,INCLUDE_DIRECTORIES>,;-I>")
endfunction()
candor_compile_fail(NO_CALL "pure.*call")
candor_compile_fail(INPUT_CALLED "an Input is a tensor, not a layer")
candor_compile_fail(INPUT_ADDED_AS_LAYER "an Input is a tensor, not a layer")
candor_compile_fail(LR_IN_COMPILE "set the rate on the optimizer")
candor_compile_fail(LR_IN_OPTIMIZER "learning_rate")
candor_compile_fail(METRIC_FOR_METRICS "there is no option .?'metric")
candor_compile_fail(MISSPELT_OPTION "Meant = candor::decoy::epochs.*this option is misspelt")
candor_compile_fail(LR_IN_FIT "set the rate on the optimizer")
candor_compile_fail(VECTOR_AS_LABELS "the data must be a Tensor")
candor_compile_fail(VECTOR_TO_PREDICT "the data must be a Tensor")
candor_compile_fail(TENSOR_AS_CONDITION "read its value with .item")
candor_compile_fail(STEP_WITHOUT_CONTEXT "and then a Context")
candor_compile_fail(NUMBER_AS_AXIS "an axis is an integer")
candor_compile_fail(OPTIONS_AS_AXIS "an axis is an integer|no matching function.*mean|invalid initialization.*Axes")
candor_compile_fail(OPTIONS_AS_SINGLE_AXIS "cannot convert|no matching function")
candor_compile_fail(ORD_AS_AXIS "OrdWithoutAxes")
candor_compile_fail(MODULE_COPIED "a Module cannot be copied")

# Each C++ block of a page is a whole program, which is built and run.
function(candor_samples name page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  set(number 0)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(text "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    set(sample ${name}_${number})
    file(CONFIGURE OUTPUT samples/${sample}.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
    add_executable(${sample} ${CMAKE_CURRENT_BINARY_DIR}/samples/${sample}.cpp)
    candor_configure(${sample})
    target_compile_options(${sample} PRIVATE -O0)
    target_link_libraries(${sample} PRIVATE candor::candor)
    add_test(NAME sample.${sample} COMMAND ${sample})
  endwhile()
endfunction()
candor_samples(readme ${PROJECT_SOURCE_DIR}/README.md)
candor_samples(guide ${PROJECT_SOURCE_DIR}/docs/guide.md)
candor_samples(everyday ${PROJECT_SOURCE_DIR}/docs/everyday.md)
candor_samples(optimizers ${PROJECT_SOURCE_DIR}/docs/optimizers.md)
candor_samples(losses ${PROJECT_SOURCE_DIR}/docs/losses.md)
candor_samples(saving ${PROJECT_SOURCE_DIR}/docs/saving.md)
candor_samples(transformers ${PROJECT_SOURCE_DIR}/docs/transformers.md)
candor_samples(diagnose ${PROJECT_SOURCE_DIR}/docs/not-learning.md)
if(CANDOR_CSV AND CANDOR_IMAGES AND CANDOR_TEXT AND CANDOR_TENSORBOARD)
  foreach(page data images pictures sequences)
    candor_samples(${page} ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  endforeach()
endif()
if(CANDOR_HDF5 AND CANDOR_ONNX)
  candor_samples(python ${PROJECT_SOURCE_DIR}/docs/python.md)
endif()
candor_samples(gpu ${PROJECT_SOURCE_DIR}/docs/gpu.md)
candor_samples(distributed ${PROJECT_SOURCE_DIR}/docs/distributed.md)

add_executable(steady_predictor steady_predictor.cpp)
candor_configure(steady_predictor)
target_compile_options(steady_predictor PRIVATE -O0)
target_link_libraries(steady_predictor PRIVATE candor::candor)
add_test(NAME predictor.allocates_nothing COMMAND steady_predictor)

add_test(NAME profile
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:readme_1> -P ${CMAKE_CURRENT_SOURCE_DIR}/profile.cmake)

set(package ${CMAKE_CURRENT_BINARY_DIR}/package)
add_test(NAME package.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${package}/prefix)
add_test(NAME package.use
  COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/package ${package}/app
          --build-generator ${CMAKE_GENERATOR}
          --build-options -DCMAKE_PREFIX_PATH=${package}/prefix -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                          -DSOURCE=${CMAKE_CURRENT_BINARY_DIR}/samples/readme_1.cpp
          --test-command app)
add_test(NAME package.plugin COMMAND ${package}/app/host ${package}/app/libplugin.so)
set_tests_properties(package.use PROPERTIES FIXTURES_SETUP built_on_it)
set_tests_properties(package.plugin PROPERTIES FIXTURES_REQUIRED built_on_it)
add_test(NAME package.pkg_config
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/pkg_config.sh ${CMAKE_CXX_COMPILER}
          ${package}/prefix/${CMAKE_INSTALL_LIBDIR} ${CMAKE_CURRENT_BINARY_DIR}/samples/readme_1.cpp ${package}/plain_app)
set_tests_properties(package.install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(package.use package.pkg_config PROPERTIES FIXTURES_REQUIRED installed)

if(CANDOR_BUILD_CLI)
  add_executable(candor_command_files command/files.cpp)
  candor_configure(candor_command_files)
  target_compile_options(candor_command_files PRIVATE -O0)
  target_compile_definitions(candor_command_files PRIVATE
    CANDOR_HDF5=$<BOOL:${CANDOR_HDF5}> CANDOR_ONNX=$<BOOL:${CANDOR_ONNX}>)
  target_link_libraries(candor_command_files PRIVATE candor::candor)
  if(CANDOR_BUILD_EXAMPLES)
    set(check_keras $<TARGET_FILE:check_keras>)
  endif()
  add_test(NAME package.command
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command/check.sh ${package}/prefix/${CMAKE_INSTALL_BINDIR}/candor
            $<TARGET_FILE:candor_command_files> ${CMAKE_COMMAND} ${check_keras})
  set_tests_properties(package.command PROPERTIES FIXTURES_REQUIRED installed
    ENVIRONMENT OMP_WAIT_POLICY=passive)
endif()

# For tests/python/run.
foreach(program tokenize pictures exchange onnx_cases onnx_import pretrained)
  add_executable(candor_${program} EXCLUDE_FROM_ALL python/${program}.cpp)
  candor_configure(candor_${program})
  target_compile_options(candor_${program} PRIVATE -O0)
  target_link_libraries(candor_${program} PRIVATE candor::candor)
endforeach()
target_link_libraries(candor_tokenize PRIVATE nlohmann_json::nlohmann_json)

add_test(NAME docs.diagnostics
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/documented_codes.cmake)

if(TARGET cifar10)
  add_test(NAME example.cifar10
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cifar10_example.sh $<TARGET_FILE:cifar10> ${default_shared}
            $<$<BOOL:${CANDOR_MPI}>:${MPIEXEC_EXECUTABLE}>)
  set_tests_properties(example.cifar10 PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2
    ENVIRONMENT "${mpirun_environment}")
  add_test(NAME example.failures
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/failures_example.sh $<TARGET_FILE:failures> ${PROJECT_SOURCE_DIR})
  foreach(example branches colorizer finetune forecast gpt reduction subclass transfer)
    add_test(NAME example.${example}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh $<TARGET_FILE_DIR:${example}> ${example} ${default_shared})
    set_tests_properties(example.${example} PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2 TIMEOUT 300)
  endforeach()
endif()
if(TARGET candor_bench)
  add_test(NAME bench.train_step COMMAND candor_bench --benchmark_min_time=0.01
    "--benchmark_filter=/mlp|all_reduce|^train_step/|(checks|mirrored)/colorizer|preflight/resnet20|predict/1/|latency/policy|planning/10/")
  set_tests_properties(bench.train_step PROPERTIES PROCESSORS 2)
endif()

# The tree, and then a small one with each kind of include that the check has to refuse.
set(check_layering -P ${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake)
add_test(NAME layering.tree COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} ${check_layering})
function(candor_bad_include name source header reason)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/layering/${name})
  file(WRITE ${root}/core/src/plan/secret.h "")
  file(WRITE ${root}/${source} "#include \"${header}\"\n")
  add_test(NAME layering.${name} COMMAND ${CMAKE_COMMAND} -DROOT=${root} ${check_layering})
  set_tests_properties(layering.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${reason})
endfunction()
candor_bad_include(upward core/src/graph/a.cpp runtime/step.h higher)
candor_bad_include(across core/src/backend/cpu/a.cpp backend/cuda/plan.h another)
candor_bad_include(private train/src/a.cpp plan/secret.h private)

candor_component(core SOURCES
  atomic_file.cpp
  autograd.cpp
  config.cpp
  config_values.cpp
  context.cpp
  conversions.cpp
  device.cpp
  gpu.cpp
  journal.cpp
  output.cpp
  precision.cpp
  record.cpp
  shape.cpp
  step.cpp
  step_ending.cpp
  tensor.cpp
  tensor_data.cpp
  variable.cpp
  variable_state.cpp
  cpu/backend.cpp
  cpu/batch_norm.cpp
  cpu/collective.cpp
  cpu/conv/choose.cpp
  cpu/conv/direct.cpp
  cpu/conv/direct_gradient.cpp
  cpu/conv/regions.cpp
  cpu/conv/upsampled.cpp
  cpu/conv/winograd.cpp
  cpu/conv/winograd_gradient.cpp
  cpu/copy.cpp
  cpu/cores.cpp
  cpu/dispatch.cpp
  cpu/elementwise.cpp
  cpu/free_memory.cpp
  cpu/gather.cpp
  cpu/generate.cpp
  cpu/integer_math.cpp
  cpu/onednn.cpp
  cpu/pooling.cpp
  cpu/products.cpp
  cpu/reduce.cpp
  cpu/softmax.cpp
  cpu/thread_team.cpp
  cpu/unit_range.cpp
  diagnostics/arguments.cpp
  diagnostics/diagnostics.cpp
  diagnostics/gradient_cut.cpp
  diagnostics/memory.cpp
  diagnostics/non_finite.cpp
  diagnostics/not_scalar.cpp
  diagnostics/remarks.cpp
  diagnostics/report.cpp
  diagnostics/shape_history.cpp
  diagnostics/size_history.cpp
  diagnostics/unlike_shapes.cpp
  graph/backward.cpp
  graph/buffer.cpp
  graph/facts.cpp
  graph/function.cpp
  graph/lineage.cpp
  graph/node.cpp
  graph/replay.cpp
  graph/stored_op.cpp
  graph/walk.cpp
  ops/activations.cpp
  ops/average_loss.cpp
  ops/batch_norm.cpp
  ops/collective.cpp
  ops/concat.cpp
  ops/convolution.cpp
  ops/creation.cpp
  ops/elementwise.cpp
  ops/gather.cpp
  ops/loss_scaling.cpp
  ops/matmul.cpp
  ops/pooling.cpp
  ops/random.cpp
  ops/reduce.cpp
  ops/reshape.cpp
  ops/sample_weight.cpp
  ops/softmax.cpp
  ops/strided.cpp
  ops/unit_range.cpp
  ops/update_rule.cpp
  ops/window.cpp
  plan/arena_layout.cpp
  plan/evaluate.cpp
  plan/faults.cpp
  plan/fuse_elementwise.cpp
  plan/fuse_neighbours.cpp
  plan/fuse_upsampling.cpp
  plan/plan.cpp
  plan/plan_cache.cpp
  plan/profile.cpp
  plan/program.cpp
  plan/schedule_collectives.cpp
  random/stream.cpp
  replica/mirror.cpp)
target_link_libraries(candor_core PRIVATE OneDNN::OneDNN OpenMP::OpenMP_CXX
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The manual is the one list of the diagnostics' codes, and a test keeps it in step with the sources.
set(manual ${PROJECT_SOURCE_DIR}/docs/diagnostics.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} codes)
string(REGEX MATCHALL "\n\\| `[a-z-]+`" codes "${codes}")
list(TRANSFORM codes REPLACE "[^`]*`(.*)`" "\"\\1\"")
list(JOIN codes ", " codes)
file(CONFIGURE OUTPUT generated/diagnostic_codes.h CONTENT "#define CANDOR_DIAGNOSTIC_CODES @codes@\n")
target_include_directories(candor_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Builds inner loops for one instruction set; src/cpu/dispatch.cpp picks one at run time.
function(candor_simd_target name sources)
  set(target candor_simd_${name})
  list(TRANSFORM sources REPLACE ".+" "src/cpu/simd/\\0.cpp")
  add_library(${target} OBJECT ${sources})
  candor_configure(${target})
  target_include_directories(${target} PRIVATE src)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  # Renaming Eigen's namespace keeps the linker from sharing its templates between instruction sets.
  target_compile_definitions(${target} PRIVATE
    CANDOR_TARGET=${name} CANDOR_TARGET_NAME="${name}" Eigen=candor_eigen_${name})
  target_compile_options(${target} PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math ${ARGN})
  # Fast in a debug build too. With sanitizers, the unrolled loops would take minutes to optimize.
  if(CANDOR_SANITIZERS)
    target_compile_options(${target} PRIVATE -O1 -fno-sanitize=undefined)
  else()
    target_compile_options(${target} PRIVATE -O3)
  endif()
  target_sources(candor_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

set(loops array_math channel_loops multiply_loops packing_loops pool_loops winograd_loops table)
candor_simd_target(portable "${loops}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  candor_simd_target(avx2 "${loops}" -mavx2 -mfma)
endif()
# It is the same source again, and a sanitizer's longest to compile.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CANDOR_SANITIZERS)
  target_compile_definitions(candor_core PRIVATE CANDOR_AVX512)
  # GCC 12 warns about its own AVX-512 headers (GCC bug 105593).
  set(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma
             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
  candor_simd_target(avx512 "${loops}" ${avx512})
  candor_simd_target(avx512_bf16 "multiply_loops;pair_loops" ${avx512} -mavx512bf16 -DCANDOR_PAIRS)
endif()

if(CANDOR_CUDA)
  include(cuda.cmake)
else()
  target_sources(candor_core PRIVATE src/cuda/absent.cpp)
endif()

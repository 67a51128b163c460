# Runs PROGRAM, the README's, with the profiler on, and reads its table and its trace.

set(trace ${CMAKE_CURRENT_BINARY_DIR}/profile/trace.json)
file(REMOVE ${trace})
execute_process(COMMAND ${CMAKE_COMMAND} -E env CANDOR_PROFILE=1 CANDOR_PROFILE_TRACE=${trace} ${PROGRAM}
                OUTPUT_QUIET ERROR_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)

# Five epochs of 25 steps, and of 7 batches of validation in which batch norm joins the convolution.
set(number "[0-9]+\\.[0-9]+")
foreach(row "conv2d +${number} +${number}% +125 +${number} +${number} .iB +[0-9]+ +${number}  conv_kernel_grad: (direct|winograd)"
            "conv2d +${number} +${number}% +3[56] +${number} +${number} .iB +[0-9]+ +${number}  conv\\+batch_norm\\+relu: "
            "batch_norm +${number} +${number}% +125 +- +${number} .iB +[0-9]+ +${number}  batch_norm_grad")
  if(NOT table MATCHES "\n${row}")
    message(FATAL_ERROR "no row is like ${row}:\n${table}")
  endif()
endforeach()

if(NOT table MATCHES "${number}% is serial.*predicted on [0-9]+ core")
  message(FATAL_ERROR "there is no serial share:\n${table}")
endif()

file(READ ${trace} events)
string(JSON first GET "${events}" 0)
string(JSON phase GET "${first}" ph)
string(JSON duration GET "${first}" dur)
if(NOT phase STREQUAL "X" OR NOT duration GREATER 0)
  message(FATAL_ERROR "this is no timed event: ${first}")
endif()

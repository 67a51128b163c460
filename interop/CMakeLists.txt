set(http http/absent.cpp)
set(keras keras/absent.cpp)
set(onnx onnx/absent.cpp)
set(libraries ISAL::ISAL $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(CANDOR_CURL)
  set(http http/curl.cpp)
  list(APPEND libraries CURL::libcurl)
endif()
if(CANDOR_HDF5)
  set(keras archive arrays compile export_model import_model keras layer_order layers objects optimizers)
  list(TRANSFORM keras REPLACE ".+" "keras/\\0.cpp")
  list(APPEND libraries LibHDF5::LibHDF5 LibZip::LibZip)
endif()
if(CANDOR_ONNX)
  set(onnx elementwise export graph strided values windowed)
  list(TRANSFORM onnx REPLACE ".+" "onnx/\\0.cpp")
  list(APPEND libraries onnx_proto)
endif()

candor_component(interop OPTIMIZE -O1 USES core layers optim data distribute train SOURCES
  download_bar.cpp
  hub.cpp
  hub_settings.cpp
  resnet.cpp
  pytorch/feature_order.cpp
  pytorch/state_dict.cpp
  tensorboard/callback.cpp
  tensorboard/event_file.cpp
  tensorboard/summary_writer.cpp
  ${http}
  ${onnx}
  ${keras})
target_link_libraries(candor_interop PRIVATE ${libraries})
target_include_directories(candor_interop SYSTEM PRIVATE ${Protozero_INCLUDE_DIR})
# Its time goes on files and in other parts, and it compiles much sooner so.
target_compile_options(candor_interop PRIVATE $<$<CONFIG:Release>:-O1>)

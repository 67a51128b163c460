if(CANDOR_CURL)
  set(http http/curl.cpp)
else()
  set(http http/absent.cpp)
endif()

candor_component(interop USES core layers data train SOURCES
  download_bar.cpp
  hub.cpp
  hub_settings.cpp
  pytorch_weights.cpp
  resnet.cpp
  ${http})
if(CANDOR_CURL)
  target_link_libraries(candor_interop PRIVATE CURL::libcurl)
endif()

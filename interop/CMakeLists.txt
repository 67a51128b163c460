candor_component(interop OPTIMIZE -O1 USES core layers optim data distribute train
  EXCEPT "src/(http|keras|onnx|pytorch|tensorboard|tokenizer|zip)/")

candor_part(http IF CANDOR_CURL NEEDS CURL::libcurl)
candor_part(keras IF CANDOR_HDF5 NEEDS LibHDF5::LibHDF5 LibZip::LibZip)
candor_part(onnx IF CANDOR_ONNX NEEDS ${candor_onnx} protobuf::libprotobuf)
candor_part(pytorch)
candor_part(tensorboard IF CANDOR_TENSORBOARD NEEDS $<BUILD_INTERFACE:Protozero::Protozero>)
candor_part(tokenizer IF CANDOR_TEXT NEEDS PCRE2::PCRE2 Utf8proc::Utf8proc)
candor_part(zip IF CANDOR_HDF5 NEEDS LibZip::LibZip)

candor_component(data USES core EXCEPT src/csv/ src/image/ src/text/)
candor_needs(${candor_zlib} Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen>)

candor_part(csv IF CANDOR_CSV
  NEEDS LibCSV::LibCSV Utf8proc::Utf8proc OpenMP::OpenMP_CXX $<BUILD_INTERFACE:FastFloat::FastFloat>)
candor_part(image IF CANDOR_IMAGES NEEDS PNG::PNG JPEG::JPEG LibExif::LibExif OpenMP::OpenMP_CXX)
if(CANDOR_IMAGES)
  candor_part(image/leptonica IF CANDOR_LEPTONICA NEEDS Leptonica::Leptonica)
endif()
candor_part(text)
candor_part(text/unicode IF CANDOR_TEXT NEEDS Utf8proc::Utf8proc)

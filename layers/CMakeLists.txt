candor_component(layers OPTIMIZE -O2 USES core EXCEPT src/imported/)

candor_part(imported IF CANDOR_IMPORTED_LAYERS)

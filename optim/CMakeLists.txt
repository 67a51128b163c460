candor_component(optim USES core SOURCES
  clipping.cpp
  optimizer.cpp
  recipes.cpp
  schedules.cpp)

candor_component(optim USES core SOURCES
  clipping.cpp
  optimizer.cpp
  optimizer_state.cpp
  recipes.cpp
  schedules.cpp
  stored_optimizer.cpp)

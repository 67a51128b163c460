candor_component(optim USES core SOURCES
  clipping.cpp
  optimizer.cpp
  optimizer_state.cpp
  recipes.cpp
  schedules.cpp
  stored_optimizer.cpp
  checks/dead_layers.cpp
  checks/loss_trend.cpp
  checks/step_rules.cpp
  checks/step_watch.cpp)

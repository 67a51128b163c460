candor_component(optim OPTIMIZE -O2 USES core SOURCES
  clipping.cpp
  descent.cpp
  muon.cpp
  optimizer.cpp
  optimizer_state.cpp
  recipes.cpp
  schedules.cpp
  stored_optimizer.cpp
  weight_groups.cpp
  checks/dead_layers.cpp
  checks/loss_trend.cpp
  checks/step_rules.cpp
  checks/step_watch.cpp)

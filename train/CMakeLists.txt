candor_component(train USES core layers optim data SOURCES
  evaluate.cpp
  feed.cpp
  fit.cpp
  history.cpp
  losses.cpp
  metrics.cpp
  model.cpp
  objective.cpp
  progress.cpp
  running_mean.cpp
  summary.cpp
  targets.cpp
  checks/last_activation.cpp
  checks/target_shape.cpp
  checks/target_values.cpp)

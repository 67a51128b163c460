candor_component(train USES core layers optim data distribute SOURCES
  evaluate.cpp
  feed.cpp
  fit.cpp
  losses.cpp
  metrics.cpp
  model.cpp
  objective.cpp
  progress.cpp
  running_mean.cpp
  scoreboard.cpp
  stepper.cpp
  summary.cpp
  targets.cpp
  checks/last_activation.cpp
  checks/replicas.cpp
  checks/target_shape.cpp
  checks/target_values.cpp)

candor_component(train OPTIMIZE -O1 USES core layers optim data distribute)

#pragma once

// All of Candor.

#include "candor/augment.h"
#include "candor/autograd.h"
#include "candor/callbacks.h"
#include "candor/csv.h"
#include "candor/dataset.h"
#include "candor/device.h"
#include "candor/diagnostics.h"
#include "candor/images.h"
#include "candor/layers.h"
#include "candor/model.h"
#include "candor/ops.h"
#include "candor/optimizers.h"
#include "candor/precision.h"
#include "candor/readers.h"
#include "candor/report.h"
#include "candor/safetensors.h"
#include "candor/split.h"
#include "candor/step.h"
#include "candor/strategy.h"

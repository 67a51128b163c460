#pragma once

#include "candor/layer.h"
#include "candor/layers/activation.h"
#include "candor/layers/categories.h"
#include "candor/layers/convolution.h"
#include "candor/layers/dense.h"
#include "candor/layers/dropout.h"
#include "candor/layers/lambda.h"
#include "candor/layers/merging.h"
#include "candor/layers/normalization.h"
#include "candor/layers/pooling.h"
#include "candor/layers/reshaping.h"
#include "candor/registry.h"

// All that a generated model.c builds on. Clang keeps only the blocks and formats that the model names.
#pragma once

#include "runtime/base/program.h"
#include "templates/attention.h"
#include "templates/convolution.h"
#include "templates/delta_rule.h"
#include "templates/feed_forward.h"
#include "templates/latent.h"
#include "templates/limits.h"
#include "templates/spout.h"
#include "templates/stream.h"

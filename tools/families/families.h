// Each family's part of the model. model/family.cpp lists them.
#pragma once

#include "model/family.h"

namespace lossrt::tools {

Family cross_entropy_family();
Family linear_cross_entropy_family();
Family pointwise_family();
Family divergence_family();

// Adds the rows of the tables that plain and linear cross entropy share.
Family with_cross_entropy_rows(Family family);

}  // namespace lossrt::tools

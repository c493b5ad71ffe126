// What the guarantee allows each output of a linear cross entropy to be.
#pragma once

#include <map>

#include "check/bounds.h"
#include "linear_case.h"

namespace lossrt::test {

// By the field's name.
template <class Value>
using ByOutput = std::map<std::string, std::vector<Value>>;

// Of the rank that holds `count` classes from `first` on, after rounding to each output's type.
// The case's logits must be exact.
ByOutput<check::Expected> expect_linear(const LinearCase& test, const lossrt_guarantee& guarantee,
                                        int64_t first, int64_t count);

}  // namespace lossrt::test

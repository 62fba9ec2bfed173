// The picture of the paper's table.
#pragma once

#include "ifm/training/experiments.h"

namespace infoflow {

// An SVG file of digit against texture accuracy. A line joins the rows that have an `ifm_weight`, and the paper's
// figures for IFM are marked. It is empty if no such row has a result.
std::string trade_off_picture(const std::vector<RowResult>& results);

}  // namespace infoflow

// A product in square blocks, which are widened first so that the inner loop is plain Reals.
#include "host/product.h"

#include <algorithm>
#include <array>

namespace lossrt::host {
namespace {

using namespace kernels;

constexpr int kSide = 64;  // three blocks of f32 fit the first-level cache

template <class Real>
using Block = std::array<std::array<Real, kSide>, kSide>;

Range block_from(i64 first, i64 extent) { return {first, std::min<i64>(extent - first, kSide)}; }

template <class T, class Real>
void load(const Factor& factor, Range rows, Range columns, Block<Real>& block) {
  if (factor.transposed) std::swap(rows, columns);
  for (int i = 0; i < rows.count; ++i) {
    const T* const line = factor.matrix.at<T>(rows.first + i, columns.first);
    if (factor.transposed) {
      for (int j = 0; j < columns.count; ++j) block[j][i] = widen(line[j]);
    } else {
      for (int j = 0; j < columns.count; ++j) block[i][j] = widen(line[j]);
    }
  }
}

template <class Real>
void add_product(const Block<Real>& left, const Block<Real>& right, Range rows, Range columns,
                 Range terms, Block<Real>& sums) {
  constexpr int kStrip = 128 / sizeof(Real);  // stays in vector registers
  for (int i = 0; i < rows.count; ++i) {
    for (int first = 0; first < columns.count; first += kStrip) {
      std::array<Real, kStrip> strip{};
      for (int k = 0; k < terms.count; ++k) {
        for (int j = 0; j < kStrip; ++j) strip[j] += left[i][k] * right[k][first + j];
      }
      for (int j = 0; j < kStrip; ++j) sums[i][first + j] += strip[j];
    }
  }
}

template <class Out, class Real>
void store(const Product& product, Range rows, Range columns, const Block<Real>& sums) {
  const auto* const scalars = static_cast<const Product::Scalars<Real>*>(product.scalars);
  const auto* const bias = static_cast<const Out*>(product.bias);
  for (int i = 0; i < rows.count; ++i) {
    Out* const line = product.out.at<Out>(rows.first + i, columns.first);
    for (int j = 0; j < columns.count; ++j) {
      Real value = scalars != nullptr ? scalars->scale * sums[i][j] : sums[i][j];
      if (bias != nullptr) value += widen(bias[columns.first + j]);
      line[j] = narrow<Out>(product.accumulate ? value + widen(line[j]) : value);
    }
  }
}

template <class T, class Real = RealOf<T>>
void multiply_as(const Product& product) {
  Block<Real> left;
  Block<Real> right{};  // a strip may reach past the last column
  for (i64 row = 0; row < product.out.rows; row += kSide) {
    const Range rows = block_from(row, product.out.rows);
    for (i64 column = 0; column < product.out.columns; column += kSide) {
      const Range columns = block_from(column, product.out.columns);
      Block<Real> sums{};
      for (i64 term = 0; term < product.terms(); term += kSide) {
        const Range terms = block_from(term, product.terms());
        load<T>(product.left, rows, terms, left);
        load<T>(product.right, terms, columns, right);
        add_product(left, right, rows, columns, terms, sums);
      }
      if (product.out.element_bytes() == sizeof(T)) {
        store<T>(product, rows, columns, sums);
      } else {
        store<Real>(product, rows, columns, sums);
      }
    }
  }
}

}  // namespace

void multiply(const Product& product) {
  with_element_type(product.left.matrix.dtype, [&]<class T>(T) { multiply_as<T>(product); });
}

}  // namespace lossrt::host

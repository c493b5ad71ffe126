// A product in blocks, which are widened first so that the inner loop is plain Reals.
#include "host/product.h"

#include <algorithm>
#include <array>

namespace lossrt::host {
namespace {

using namespace kernels;

// The three blocks of a product take at most 28 KiB, of the stack and of the first-level cache.
constexpr int kTerms = 64;
template <class Real>
constexpr int kRows = 96 / sizeof(Real);
template <class Real>
constexpr int kColumns = 256 / sizeof(Real);

template <class Real, int kHeight, int kWidth>
using Block = std::array<std::array<Real, kWidth>, kHeight>;
template <class Real>
using Left = Block<Real, kRows<Real>, kTerms>;
template <class Real>
using Right = Block<Real, kTerms, kColumns<Real>>;
template <class Real>
using Sums = Block<Real, kRows<Real>, kColumns<Real>>;

Range block_from(i64 first, i64 extent, i64 size) {
  return {first, std::min(extent - first, size)};
}

template <class T>
void load(const Factor& factor, Range rows, Range columns, auto& block) {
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
void add_product(const Left<Real>& left, const Right<Real>& right, Range rows, Range columns,
                 Range terms, Sums<Real>& sums) {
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
void store(const Product& product, Range rows, Range columns, const Sums<Real>& sums) {
  const auto* const scalars = static_cast<const Product::Scalars<Real>*>(product.scalars);
  const auto* const bias = static_cast<const Out*>(product.bias);
  for (int i = 0; i < rows.count; ++i) {
    Out* const line = product.out.at<Out>(rows.first + i, columns.first);
    for (int j = 0; j < columns.count; ++j) {
      Real value = scalars != nullptr ? scalars->scale * sums[i][j] : sums[i][j];
      if (bias != nullptr) value += widen(bias[columns.first + j]);
      line[j] = round_to<Out>(product.accumulate ? value + widen(line[j]) : value);
    }
  }
}

template <class T, class Real = RealOf<T>>
void multiply_as(const Product& product) {
  Left<Real> left;
  Right<Real> right{};  // a strip may reach past the last column
  for (i64 row = 0; row < product.out.rows; row += kRows<Real>) {
    const Range rows = block_from(row, product.out.rows, kRows<Real>);
    for (i64 column = 0; column < product.out.columns; column += kColumns<Real>) {
      const Range columns = block_from(column, product.out.columns, kColumns<Real>);
      Sums<Real> sums{};
      for (i64 term = 0; term < product.terms(); term += kTerms) {
        const Range terms = block_from(term, product.terms(), kTerms);
        load<T>(product.left, rows, terms, left);
        load<T>(product.right, terms, columns, right);
        add_product<Real>(left, right, rows, columns, terms, sums);
      }
      if (product.out.element_bytes() == sizeof(T)) {
        store<T, Real>(product, rows, columns, sums);
      } else {
        store<Real, Real>(product, rows, columns, sums);
      }
    }
  }
}

}  // namespace

void multiply(const Product& product) {
  with_element_type(product.left.matrix.dtype, [&]<class T>(T) { multiply_as<T>(product); });
}

}  // namespace lossrt::host

#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/hash.h"

namespace neuri {

// A graph or a rule breaks the format. The message is for the user.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Digests depend on these numbers, so a new dtype goes at the end.
enum class DType : uint8_t {
  Unknown,
  Bool,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Int8,
  Int16,
  Int32,
  Int64,
  Float8E4M3,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex32,
  Complex64,
  Complex128,
};

constexpr std::array<std::string_view, 19> kDTypeNames = {
    "?",       "bool",    "uint8",     "uint16",        "uint32",      "uint64",  "int8",
    "int16",   "int32",   "int64",     "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16",
    "float32", "float64", "complex32", "complex64",     "complex128"};

constexpr std::string_view name_of(DType dtype) { return kDTypeNames[size_t(dtype)]; }
constexpr uint32_t bit(DType dtype) { return 1u << unsigned(dtype); }
// Floating-point or complex: the dtypes that have gradients.
constexpr bool is_inexact(DType dtype) { return dtype >= DType::Float8E4M3; }
// Storage types that few kernels compute in.
constexpr bool is_exotic(DType dtype) {
  return bit(dtype) & (bit(DType::UInt16) | bit(DType::UInt32) | bit(DType::UInt64) |
                       bit(DType::Float8E4M3) | bit(DType::Float8E5M2) | bit(DType::Complex32));
}

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 1; i < kDTypeNames.size(); ++i) {
    if (kDTypeNames[i] == name) return DType(i);
  }
  return std::nullopt;
}

// Extents live inline, since a mutation copies every type of its parent.
class Shape {
 public:
  static constexpr size_t kMaxRank = 12;
  static constexpr int64_t kMaxExtent = std::numeric_limits<int32_t>::max();

  size_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  const int32_t& operator[](size_t axis) const { return extents_[axis]; }
  int32_t& operator[](size_t axis) { return extents_[axis]; }
  const int32_t* begin() const { return extents_.data(); }
  const int32_t* end() const { return extents_.data() + rank_; }
  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  bool can_append(int64_t extent) const {
    return rank_ < kMaxRank && extent >= 0 && extent <= kMaxExtent;
  }
  void append(int64_t extent) {
    if (!can_append(extent)) {
      throw FormatError("a shape has at most " + std::to_string(kMaxRank) + " extents, from 0 to " +
                        std::to_string(kMaxExtent));
    }
    extents_[rank_++] = int32_t(extent);
  }

  // Both saturate, so that they can be compared with a limit.
  int64_t elements() const { return product(0); }
  // An empty tensor counts as if each 0 were 1: reducing that axis gives so many elements.
  int64_t footprint() const { return product(1); }

 private:
  int64_t product(int32_t least) const {
    int64_t total = 1;
    for (int32_t extent : *this) total = std::min(total * std::max(extent, least), kMaxExtent);
    return total;
  }

  std::array<int32_t, kMaxRank> extents_{};
  uint8_t rank_ = 0;
};

struct TensorType {
  DType dtype = DType::Unknown;
  Shape shape;

  bool known() const { return dtype != DType::Unknown; }
  size_t rank() const { return shape.size(); }
  bool operator==(const TensorType&) const = default;
  uint64_t hash() const {
    uint64_t sum = uint64_t(dtype);
    for (int32_t extent : shape) sum = sum * kGoldenRatio + uint64_t(extent) + 1;
    return mix(sum, rank());
  }
};

}  // namespace neuri

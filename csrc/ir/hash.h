// Hashes that are the same in every process and release, because digests are stored.
#pragma once

#include <cstdint>
#include <string_view>

namespace neuri {

// The SplitMix64 finaliser.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

template <typename... Words>
constexpr uint64_t mix(uint64_t hash, Words... words) {
  ((hash = scramble(hash * kGoldenRatio + static_cast<uint64_t>(words) + 1)), ...);
  return hash;
}

// FNV-1a.
constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

}  // namespace neuri

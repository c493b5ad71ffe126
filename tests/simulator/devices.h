// The GPUs that the simulator pretends to have.
#pragma once

#include <array>

#include "simulator/inspection.h"

namespace lossrt::simulator {

struct Device {
  const char* name;
  int architecture;
  int shared_bytes_per_multiprocessor;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int max_cluster_blocks;

  // The system keeps a little shared memory for each block.
  static constexpr int kReservedSharedBytes = 1024;
  static constexpr int kDefaultSharedBytes = 48 * 1024;
  static constexpr int kMaxBlockThreads = 1024;
  static constexpr int kPortableClusterBlocks = 8;
  // So few that grid-stride loops turn over on small problems.
  static constexpr int kMultiprocessors = 4;
  static constexpr long kMemoryBytes = 4L << 30;

  constexpr int max_shared_bytes() const {
    return shared_bytes_per_multiprocessor - kReservedSharedBytes;
  }
  constexpr bool has_sm_90() const { return architecture >= 90; }
};

inline constexpr std::array<Device, kDeviceCount> kDevices{{
    {"Simulated sm_90", 90, 228 * 1024, 2048, 32, 16},
    {"Simulated sm_80", 80, 164 * 1024, 2048, 32, 1},
    {"Simulated sm_120", 120, 100 * 1024, 1536, 24, 8},
}};

// Refuses the driver call if there is no such device.
const Device& device_at(int ordinal);

}  // namespace lossrt::simulator

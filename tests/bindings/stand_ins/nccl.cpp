// NCCL's collectives between threads, each done inside its call. One that would hang fails instead.
#include "nccl.h"

#include <algorithm>
#include <atomic>
#include <barrier>
#include <memory>
#include <vector>

namespace {

struct Collective {
  bool sums;
  size_t count;
  ncclDataType_t type;
  const void* from;
  void* to;
};

template <class T>
ncclResult_t deliver(const std::vector<Collective>& calls) {
  std::vector<T> result;
  for (const Collective& call : calls) {
    const size_t first = call.sums ? 0 : result.size();
    result.resize(first + call.count);
    const auto* const from = static_cast<const T*>(call.from);
    for (size_t i = 0; i < call.count; ++i) result[first + i] += from[i];
  }
  for (const Collective& call : calls) std::ranges::copy(result, static_cast<T*>(call.to));
  return ncclSuccess;
}

struct Group {
  struct Completion {
    Group* group;
    void operator()() const noexcept { group->result = group->complete(); }
  };

  explicit Group(int ranks) : calls(ranks), meeting(ranks, {this}) {}

  ncclResult_t complete() const {
    if (one_has_left) return ncclRemoteError;
    const Collective& first = calls[0];
    for (const Collective& call : calls) {
      if (call.sums != first.sums || call.count != first.count || call.type != first.type) {
        return ncclInvalidUsage;
      }
    }
    if (first.type == ncclUint8) return deliver<unsigned char>(calls);
    return first.type == ncclFloat32 ? deliver<float>(calls) : deliver<double>(calls);
  }

  ncclResult_t join(int rank, const Collective& call) {
    calls[rank] = call;
    meeting.arrive_and_wait();
    return result;
  }

  std::vector<Collective> calls;
  std::barrier<Completion> meeting;
  std::atomic<bool> one_has_left = false;
  ncclResult_t result = ncclSuccess;
};

}  // namespace

struct ncclComm {
  std::shared_ptr<Group> group;
  int rank = 0;
  int until_failure = -1;
  bool defers = false;
  int polls = 0;
  Collective pending{};

  ncclResult_t start(const Collective& call) {
    if (until_failure-- == 0) return ncclSystemError;
    if (!defers) return group->join(rank, call);
    pending = call;
    polls = 0;
    return ncclInProgress;
  }
};

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int ranks, const int*) {
  const auto group = std::make_shared<Group>(ranks);
  for (int rank = 0; rank < ranks; ++rank) communicators[rank] = new ncclComm{group, rank};
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  communicator->group->one_has_left = true;
  communicator->group->meeting.arrive_and_drop();
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t communicator, int* ranks) {
  if (communicator == nullptr) return ncclInvalidArgument;
  *ranks = static_cast<int>(communicator->group->calls.size());
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t communicator, int* rank) {
  *rank = communicator->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* result) {
  *result = ++communicator->polls < 2
                ? ncclInProgress
                : communicator->group->join(communicator->rank, communicator->pending);
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclSystemError ? "system error" : "another error";
}

const char* ncclGetLastError(ncclComm_t) { return "the stand-in's details"; }

ncclResult_t ncclAllGather(const void* own, void* all, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t) {
  return communicator->start({false, count, type, own, all});
}

ncclResult_t ncclAllReduce(const void* own, void* sum, size_t count, ncclDataType_t type,
                           ncclRedOp_t, ncclComm_t communicator, cudaStream_t) {
  return communicator->start({true, count, type, own, sum});
}

void stand_in_defer(ncclComm_t communicator) { communicator->defers = true; }

void stand_in_fail(ncclComm_t communicator, int collective) {
  communicator->until_failure = collective;
}

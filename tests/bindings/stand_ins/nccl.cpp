// NCCL's collectives between threads, each done inside its call. One that would hang fails instead.
#include "nccl.h"

#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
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
std::vector<T> result_of(const std::vector<Collective>& calls) {
  std::vector<T> result;
  for (const Collective& call : calls) {
    const size_t first = call.sums ? 0 : result.size();
    result.resize(first + call.count);
    for (size_t i = 0; i < call.count; ++i)
      result[first + i] += static_cast<const T*>(call.from)[i];
  }
  return result;
}

template <class T>
void deliver(const std::vector<Collective>& calls) {
  const std::vector<T> result = result_of<T>(calls);
  for (const Collective& call : calls)
    std::memcpy(call.to, result.data(), result.size() * sizeof(T));
}

class Group {
 public:
  explicit Group(int ranks) : calls_(ranks) {}

  int ranks() const { return static_cast<int>(calls_.size()); }

  ncclResult_t join(int rank, const Collective& call) {
    std::unique_lock lock(mutex_);
    const int round = rounds_;
    calls_[rank] = call;
    if (++arrived_ == ranks() && !left_) {
      result_ = complete();
      arrived_ = 0;
      ++rounds_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return rounds_ != round || left_; });
    return rounds_ != round ? result_ : ncclRemoteError;
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    left_ = true;
    changed_.notify_all();
  }

 private:
  ncclResult_t complete() const {
    const Collective& first = calls_[0];
    for (const Collective& call : calls_) {
      if (call.sums != first.sums || call.count != first.count || call.type != first.type) {
        return ncclInvalidUsage;
      }
    }
    switch (first.type) {
      case ncclUint8: deliver<unsigned char>(calls_); break;
      case ncclFloat32: deliver<float>(calls_); break;
      case ncclFloat64: deliver<double>(calls_); break;
    }
    return ncclSuccess;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Collective> calls_;
  int arrived_ = 0;
  int rounds_ = 0;
  bool left_ = false;
  ncclResult_t result_ = ncclSuccess;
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
  communicator->group->leave();
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t communicator, int* ranks) {
  if (communicator == nullptr) return ncclInvalidArgument;
  *ranks = communicator->group->ranks();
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

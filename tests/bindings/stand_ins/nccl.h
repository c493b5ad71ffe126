/* The part of NCCL that lossrt_nccl.h and its example call, for ranks that are threads. */
#ifndef LOSSRT_NCCL_STAND_IN_H
#define LOSSRT_NCCL_STAND_IN_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ncclComm* ncclComm_t;
typedef enum {
  ncclSuccess,
  ncclSystemError,
  ncclInvalidArgument,
  ncclInvalidUsage, /* the ranks made different collectives */
  ncclRemoteError,  /* another rank has left */
  ncclInProgress
} ncclResult_t;
typedef enum { ncclUint8, ncclFloat32, ncclFloat64 } ncclDataType_t;
typedef enum { ncclSum } ncclRedOp_t;

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int ranks, const int* devices);
ncclResult_t ncclCommDestroy(ncclComm_t communicator);
ncclResult_t ncclCommCount(ncclComm_t communicator, int* ranks);
ncclResult_t ncclCommUserRank(ncclComm_t communicator, int* rank);
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* result);
const char* ncclGetErrorString(ncclResult_t result);
const char* ncclGetLastError(ncclComm_t communicator);
ncclResult_t ncclAllGather(const void* own, void* all, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream);
ncclResult_t ncclAllReduce(const void* own, void* sum, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);

/* For tests: this rank's collectives return ncclInProgress, and happen at the second poll. */
void stand_in_defer(ncclComm_t communicator);
/* For tests: this rank's collective with this number, counted from 0, fails. */
void stand_in_fail(ncclComm_t communicator, int collective);

#ifdef __cplusplus
}
#endif

#endif /* LOSSRT_NCCL_STAND_IN_H */

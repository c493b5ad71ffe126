// A kernel that compiles only for sm_90a.
extern "C" __global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }

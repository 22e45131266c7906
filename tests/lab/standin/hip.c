// A stand-in for libamdhip64, and for the one call of libhsa-runtime64. AMD's headers check each signature.
#include "gpu.h"
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>

hipError_t hipInit(unsigned flags) { return flags ? hipErrorInvalidValue : hipSuccess; }

hipError_t hipDeviceGetByPCIBusId(int *device, const char *address) {
  *device = 3;
  return strcmp(address, GPU_ADDRESS) ? hipErrorInvalidDevice : hipSuccess;
}

hipError_t hipSetDevice(int device) {
  note("context", 0);
  has_context = device == 3;
  return has_context ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipDeviceReset(void) {
  release_context();
  return has_context ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipDeviceSynchronize(void) { return has_context ? hipSuccess : hipErrorInvalidDevice; }

hipError_t hipMalloc(void **address, size_t bytes) {
  if (!has_context) return hipErrorInvalidDevice;
  *address = allocate(bytes);
  return *address ? hipSuccess : hipErrorOutOfMemory;
}

// cppcheck-suppress constParameter
hipError_t hipFree(void *address) {
  note("free", 0);
  return (size_t)address % (size_t)getpagesize() == MISALIGNMENT ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void *from, size_t bytes) {
  if (has_context) copy(to, from, bytes);
  return hipDeviceSynchronize();
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t bytes) {
  if (has_context) copy(to, from, bytes);
  return hipDeviceSynchronize();
}

hsa_status_t hsa_amd_portable_export_dmabuf(const void *address, size_t bytes, int *file, uint64_t *offset) {
  *file = export_range((size_t)address, bytes);
  *offset = 0;
  return *file < 0 ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

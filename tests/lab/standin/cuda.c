// A stand-in for libcuda. NVIDIA's header checks each signature, and gives each call its versioned name.
#include "gpu.h"
#include <cuda.h>

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *address) {
  *device = 3;
  return strcmp(address, GPU_ADDRESS) ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED && device == 3;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  note("context", 0);
  *context = (CUcontext)&has_context;
  return device == 3 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  release_context();
  return device == 3 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  has_context = context != NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) { return has_context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (!has_context) return CUDA_ERROR_INVALID_CONTEXT;
  *address = (CUdeviceptr)allocate(bytes);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr address) {
  note("free", 0);
  return address % (size_t)getpagesize() == MISALIGNMENT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  if (has_context) copy((void *)to, from, bytes);
  return cuCtxSynchronize();
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  if (has_context) copy(to, (const void *)from, bytes);
  return cuCtxSynchronize();
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
                                       unsigned long long flags) {
  if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags & ~CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE)
    return CUDA_ERROR_INVALID_VALUE;
  *(int *)handle = export_range(address, bytes);
  return *(int *)handle < 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

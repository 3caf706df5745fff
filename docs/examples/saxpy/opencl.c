#define CL_TARGET_OPENCL_VERSION 120
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

#include "saxpy.h"

#define CHECK(status) check(status, __LINE__)

static const char *source =
    "kernel void saxpy(float a, global const float *x, global float *y) {"
    "  size_t i = get_global_id(0);"
    "  y[i] = a * x[i] + y[i];"
    "}";

static void check(cl_int status, int line) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "OpenCL error %d at line %d\n", status, line);
    exit(1);
  }
}

/* The first platform is often a CPU driver, so a GPU is looked for on all of them. */
static cl_device_id best_device(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  CHECK(clGetPlatformIDs(16, platforms, &count));
  cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  for (int t = 0; t < 2; t++) {
    for (cl_uint p = 0; p < count && p < 16; p++) {
      cl_device_id device;
      if (clGetDeviceIDs(platforms[p], types[t], 1, &device, NULL) == CL_SUCCESS) return device;
    }
  }
  fprintf(stderr, "no OpenCL device\n");
  exit(1);
}

static void saxpy(int n, float a, const float *x, float *y) {
  cl_device_id device = best_device();
  char name[256];
  CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  fprintf(stderr, "device: %s\n", name);

  cl_int status;
  size_t items = n, bytes = n * sizeof(float);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  CHECK(status);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  CHECK(status);
  CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
  CHECK(status);
  cl_mem dx = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, (void *)x, &status);
  CHECK(status);
  cl_mem dy = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, y, &status);
  CHECK(status);
  CHECK(clSetKernelArg(kernel, 0, sizeof a, &a));
  CHECK(clSetKernelArg(kernel, 1, sizeof dx, &dx));
  CHECK(clSetKernelArg(kernel, 2, sizeof dy, &dy));
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, dy, CL_TRUE, 0, bytes, y, 0, NULL, NULL));
}

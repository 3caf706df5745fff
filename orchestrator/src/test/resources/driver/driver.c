/* Stands in for libcuda and libamdhip64, as far as a fault in a kernel goes: it shows only at the next wait, and then for good. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int started, pending, sticky;

static void (*listener)(void* data, int level, char* message, size_t length);

/* The driver logs each error that it returns. */
static int returning(int error, const char* call) {
  char message[200];
  const char* name = error == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_ASSERT";
  size_t length = snprintf(message, sizeof message, "Returning %d (%s) from %s", error, name, call);
  if (error && listener) listener(NULL, 0, message, length);
  return error;
}

static int wait_in(const char* call) {
  if (pending == 710 && !sticky && system("cat '" RECORDINGS "/assertion.txt' >&2") != 0) abort();
  return returning(sticky = pending, call);
}

int cuCtxSynchronize(void) { return wait_in("cuCtxSynchronize"); }
int cuMemFree_v2(void) { return wait_in("cuMemFree_v2"); }

/* A faulty kernel is still running when it is first asked about. */
int cuEventQuery(void* event) {
  static int asked;
  return pending && !asked++ ? 600 : wait_in("cuEventQuery");
}

static void start(void) {
  const char* path = getenv("CUDA_INJECTION64_PATH");
  void* library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
  if (library) ((int (*)(void)) dlsym(library, "InitializeInjection"))();
  usleep(100000);
}

/* A kernel whose fault that tool reports as in that recording. One that memcheck finds breaks the context. */
int launch(const char* tool, const char* recording) {
  const char* watching = getenv("SANITIZER_TOOL");
  if (!started) start();
  started = 1;
  if (tool && !pending && watching && strcmp(watching, tool) == 0) {
    char command[4096];
    snprintf(command, sizeof command, "cat '%s/%s.txt' >> \"$SANITIZER_REPORTS\"", RECORDINGS, recording);
    if (system(command) != 0) abort();
  }
  if (tool && !pending && strcmp(tool, "memcheck") == 0) pending = strcmp(recording, "assertion") == 0 ? 710 : 700;
  int blocks = getenv("CUDA_LAUNCH_BLOCKING") || getenv("AMD_SERIALIZE_KERNEL");
  return blocks ? wait_in("cuLaunchKernel") : returning(sticky, "cuLaunchKernel");
}

int cuDeviceGetCount(int* count) { *count = 1; return started ? 0 : 3; }
int cuCtxGetCurrent(void** context) { *context = &started; return 0; }
int cuEventCreate(void** event, unsigned flags) { return returning(sticky, "cuEventCreate"); }
int cuEventDestroy_v2(void* event) { return 0; }
int cuEventRecord(void* event, void* stream) { return 0; }
#ifndef OLD
int cuCtxRecordEvent(void* context, void* event) { return 0; }
int cuLogsRegisterCallback(void* function, void* data, void** handle) { listener = function; return 0; }
#endif
int cuCtxSetCurrent(void* context) { return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { *active = started; return 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { *context = &started; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
const char* hipGetErrorString(int error) { return error == 710 ? "device-side assert triggered" : "an illegal memory access was encountered"; }
int cuGetErrorString(int error, const char** text) { *text = hipGetErrorString(error); return 0; }
int hipGetDevice(int* device) { *device = 0; return 0; }
int hipSetDevice(int device) { return 0; }
int hipDeviceSynchronize(void) { return cuCtxSynchronize(); }

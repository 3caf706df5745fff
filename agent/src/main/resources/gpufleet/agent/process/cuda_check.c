/*
 * Reports a kernel's fault that its program would ignore or never learn of. CUDA's driver loads this library when it
 * starts, so a program that does not use CUDA never runs it. CudaCheckOutput.java reads the lines that it prints.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_READY = 600, ASSERTION = 710, ILLEGAL_INSTRUCTION = 715, LAUNCH_FAILED = 719 };

/* The wait at the end is limited, since a kernel may be meant to run until its process ends. */
enum { WAIT_MICROSECONDS = 2000000, PAUSE_MICROSECONDS = 1000 };

typedef void *Handle;
typedef void Listener(void *data, int level, char *message, size_t length);

static int (*cuGetErrorString)(int, const char **);
static int (*cuLogsRegisterCallback)(Listener *, void *, Handle *);
static int (*cuDeviceGetCount)(int *);
static int (*cuDevicePrimaryCtxGetState)(int, unsigned *, int *);
static int (*cuDevicePrimaryCtxRetain)(Handle *, int);
static int (*cuDevicePrimaryCtxRelease_v2)(int);
static int (*cuCtxGetCurrent)(Handle *);
static int (*cuCtxSetCurrent)(Handle);
static int (*cuCtxRecordEvent)(Handle, Handle);
static int (*cuEventCreate)(Handle *, unsigned);
static int (*cuEventRecord)(Handle, Handle);
static int (*cuEventQuery)(Handle);

static pid_t owner;
static char report[4096];
static volatile int fault, may_have_waited, ending;

static int is_sticky(int error) { return error == 700 || error == ASSERTION || (error >= 714 && error <= 719); }

/* Whether the kernel raised the error itself, with an assertion or a trap. A test of that waits for it, and then passes. */
static int is_raised(int error) { return error == ASSERTION || error == ILLEGAL_INSTRUCTION || error == LAUNCH_FAILED; }

static void say(int file, const char *what) {
  const char *text = "";
  cuGetErrorString(fault, &text);
  dprintf(file, "gpufleet: %s: %s (CUDA error %d)\n", what, text, fault);
}

/* The driver logs each error that it returns. */
static void on_log(void *data, int level, char *message, size_t length) {
  int error;
  char call[64];
  if (ending || sscanf(message, "Returning %d (%*[^)]) from %63s", &error, call) != 2 || !is_sticky(error)) return;
  if (strstr(call, "Synchronize") || strstr(call, "Query") || strstr(call, "Memcpy")) may_have_waited = 1;
  if (__sync_bool_compare_and_swap(&fault, 0, error) && !is_raised(error)) say(STDERR_FILENO, "the GPU reported a fault");
}

/* Before driver 555, an event cannot cover a context's non-blocking streams. */
static void await_kernels(Handle context) {
  Handle event;
  int error = cuCtxSetCurrent(context);
  if (!error) error = cuEventCreate(&event, 0);
  if (!error) error = cuCtxRecordEvent ? cuCtxRecordEvent(context, event) : cuEventRecord(event, NULL);
  if (!error) error = cuEventQuery(event);
  for (int waited = 0; error == NOT_READY && waited < WAIT_MICROSECONDS; waited += PAUSE_MICROSECONDS) {
    usleep(PAUSE_MICROSECONDS);
    error = cuEventQuery(event);
  }
  if (is_sticky(error)) fault = error;
}

static void await_contexts(void) {
  Handle current = NULL;
  int count = 0;
  if (cuCtxGetCurrent(&current) != 0 || cuDeviceGetCount(&count) != 0) return;
  if (current) await_kernels(current);
  for (int device = 0; device < count && !fault; device++) {
    unsigned flags;
    int active = 0;
    Handle primary;
    cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (active && cuDevicePrimaryCtxRetain(&primary, device) == 0) {
      if (primary != current) await_kernels(primary);
      cuDevicePrimaryCtxRelease_v2(device);
    }
  }
  cuCtxSetCurrent(current);
}

static void on_end(int status, void *data) {
  if (getpid() != owner) return;
  ending = 1;
  if (!fault) await_contexts();
  if (!fault || (status == 0 && is_raised(fault) && may_have_waited)) return;
  fflush(stdout);
  if (status != 0) {
    say(STDERR_FILENO, "the GPU had failed when the program ended with an error");
    return;
  }
  const char *what = "the GPU had failed when the program ended";
  say(STDERR_FILENO, what);
  /* A test may ignore the exit status, or expect a bad one. */
  say(open(report, O_WRONLY | O_CREAT | O_APPEND, 0644), what);
  _exit(1);
}

#define FIND(name) (*(void **) &name = dlsym(driver, #name))

int InitializeInjection(void) {
  snprintf(report, sizeof report, "%s.report", getenv("CUDA_INJECTION64_PATH") ?: "/dev/null/");
  /* Some programs take this variable to mean that a profiler runs. A child's fault is for its parent to judge. */
  unsetenv("CUDA_INJECTION64_PATH");
  void *driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  if (driver && FIND(cuGetErrorString) && FIND(cuDeviceGetCount) && FIND(cuDevicePrimaryCtxGetState) &&
      FIND(cuDevicePrimaryCtxRetain) && FIND(cuDevicePrimaryCtxRelease_v2) && FIND(cuCtxGetCurrent) &&
      FIND(cuCtxSetCurrent) && FIND(cuEventCreate) && FIND(cuEventRecord) && FIND(cuEventQuery)) {
    FIND(cuCtxRecordEvent);
    /* The log came with driver 575. */
    if (!FIND(cuLogsRegisterCallback) || cuLogsRegisterCallback(on_log, NULL, NULL) != 0) may_have_waited = 1;
    owner = getpid();
    on_exit(on_end, NULL);
  }
  return 1;
}

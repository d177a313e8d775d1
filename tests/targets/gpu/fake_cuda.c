// As much of the CUDA driver and of CUPTI as neuri calls, with the real ones' rules about forks
// and sticky errors. FAKE_GPUS is the number of GPUs.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { kNotInitialized = 3, kNoDevice = 100, kIllegalAddress = 700, kAssert = 710 };
enum { kDriverApi = 1, kLaunchKernel = 307 };

typedef struct {
  int site;
  const char* function;
  const void* parameters;
  void* result;
  const char* kernel;
} CallbackData;
typedef void (*Callback)(void*, int, uint32_t, const void*);

static pid_t owner;
static int sticky, watching;
static Callback callback;

int cuDeviceGetCount(int* count) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  *count = atoi(getenv("FAKE_GPUS"));
  if (!visible) return 0;
  int named = *visible != 0;
  for (; *visible; ++visible) named += *visible == ',';
  if (named < *count) *count = named;
  return 0;
}

int cuInit(unsigned flags) {
  int count;
  if (owner && owner != getpid()) return kNotInitialized;
  owner = getpid();
  cuDeviceGetCount(&count);
  return count ? 0 : kNoDevice;
}

int cuDeviceGet(int* device, int ordinal) { return *device = 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return !(*context = &owner); }
int cuCtxSetCurrent(void* context) { return context == &owner ? 0 : kNotInitialized; }
int cuCtxSynchronize(void) { return sticky; }

int cuGetErrorName(int code, const char** name) {
  *name = code == kNoDevice         ? "CUDA_ERROR_NO_DEVICE"
          : code == kIllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : code == kAssert         ? "CUDA_ERROR_ASSERT"
                                    : "CUDA_ERROR_NOT_INITIALIZED";
  return 0;
}

int cuptiSubscribe(void** subscriber, Callback function, void* data) {
  *subscriber = &callback;
  callback = function;
  return 0;
}

int cuptiEnableCallback(uint32_t enable, void* subscriber, int domain, uint32_t call) {
  watching |= subscriber == &callback && domain == kDriverApi && call == kLaunchKernel;
  return 0;
}

// Launches a kernel that ends in `error`, and says whether the context was lost before.
int fake_launch(const char* kernel, int error) {
  if (sticky) return sticky;
  const CallbackData data = {0, "cuLaunchKernel", NULL, NULL, kernel};
  if (watching) callback(NULL, kDriverApi, kLaunchKernel, &data);
  sticky = error;
  return 0;
}

// As much of the CUDA driver and of CUPTI as neuri calls, with the real ones' rules about forks
// and sticky errors. FAKE_GPUS is the number of GPUs.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { kNotInitialized = 3, kNoDevice = 100, kIllegalAddress = 700, kAssert = 710 };
enum { kDriverApi = 1, kLaunchKernel = 307, kGraphLaunch = 514, kGraphInstantiate = 643 };
enum { kEnter, kExit };
enum { kKernelNode = 0, kCopyNode = 1, kChildGraphNode = 4 };

typedef struct {
  int site;
  const char* function;
  const void* parameters;
  void* result;
  const char* kernel;
} CallbackData;
typedef void (*Callback)(void*, int, uint32_t, const void*);

static pid_t owner;
static int sticky;
static char watching[1024];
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
int cuMemGetInfo_v2(size_t* free, size_t* total) {
  const char* gibibytes = getenv("FAKE_GPU_MEMORY");
  *free = *total = (size_t)(gibibytes ? atoi(gibibytes) : 80) << 30;
  return 0;
}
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
  watching[call] = subscriber == &callback && domain == kDriverApi;
  return 0;
}

static void notify(int call, CallbackData data) {
  if (watching[call]) callback(NULL, kDriverApi, call, &data);
}

// A graph is a list of nodes that ends with NULL. A function's handle is its name.
typedef struct {
  int type;
  const void* content;
} Node;

int cuGraphGetNodes(Node** graph, Node** nodes, size_t* count) {
  for (*count = 0; graph[*count]; ++*count) {
    if (nodes) nodes[*count] = graph[*count];
  }
  return 0;
}
int cuGraphNodeGetType(Node* node, int* type) { return *type = node->type, 0; }
int cuGraphChildGraphNodeGetGraph(Node* node, const void** graph) {
  return !(*graph = node->content);
}
int cuGraphKernelNodeGetParams_v2(Node* node, const void** first) {
  return !(*first = node->content);
}
int cuFuncGetName(const char** name, const char* function) { return !(*name = function); }

// Instantiates a graph of one kernel, a copy and a child graph of the other. It may then launch it.
void fake_graph(const char* kernel, const char* inner, int launches) {
  Node leaf = {kKernelNode, inner}, *child[] = {&leaf, NULL};
  Node nodes[] = {{kKernelNode, kernel}, {kCopyNode, NULL}, {kChildGraphNode, child}};
  Node* graph[] = {nodes, nodes + 1, nodes + 2, NULL};
  void *executable = &leaf, *instantiation[] = {&executable, graph};
  int result = 0;
  notify(kGraphInstantiate, (CallbackData){kExit, "cuGraphInstantiate", instantiation, &result});
  if (launches) notify(kGraphLaunch, (CallbackData){kEnter, "cuGraphLaunch", &executable});
}

// Launches a kernel that ends in `error`, and says whether the context was lost before.
int fake_launch(const char* kernel, int error) {
  if (sticky) return sticky;
  notify(kLaunchKernel, (CallbackData){kEnter, "cuLaunchKernel", NULL, NULL, kernel});
  sticky = error;
  return 0;
}

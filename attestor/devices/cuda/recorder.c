/* CUPTI's callbacks for recorder.py. They keep each cubin that the driver loads, and during a
 * capture they move work from the default stream, which cannot be captured, to the one that is.
 *
 * They are in C because the driver calls them with its locks held, where waiting for Python's lock
 * could deadlock. The types restate CUPTI's stable ABI, since its headers may not be installed.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CUBINS 16384
#define COUNT(array) (sizeof array / sizeof *array)

enum { DRIVER_API = 1, RESOURCE = 3 };
enum { MODULE_LOADED = 6, FIRST_MODULE_LOAD = 18, LAST_MODULE_LOAD = 21, LAUNCH_KERNEL_EX = 652 };

struct api_call { int exiting; const char *name; void *arguments; int *result; };
struct resource { void *context, *stream; struct { uint32_t id; size_t size; char *code; } *module; };
struct launch_config { unsigned shape[7]; void *stream, *attributes; unsigned count; };

/* The calls that name a stream, each with that argument's offset. */
static const struct { uint32_t id, offset; } streamed[] = {
    {216, 24}, /* cuMemsetD8Async */
    {220, 24}, /* cuMemsetD32Async */
    {281, 24}, /* cuMemcpyDtoDAsync */
    {306, 24}, /* cuMemcpyAsync */
    {307, 40}, /* cuLaunchKernel */
    {477, 40}, /* cuLaunchCooperativeKernel */
    {LAUNCH_KERNEL_EX, 0},
};

/* `module` is known only for code that was loaded by a cuModuleLoad call, as Triton's is. */
struct cubin { void *module; char *code; size_t size; } kledger_cubins[MAX_CUBINS];
size_t kledger_cubin_count;

static __thread struct cubin *latest;
static void *subscriber, *captured_stream;
static int (*enable)(uint32_t on, void *subscriber, int domain, uint32_t id);

static void keep(const char *code, size_t size) {
    size_t index = __atomic_fetch_add(&kledger_cubin_count, 1, __ATOMIC_RELAXED);
    char *copy = index < MAX_CUBINS ? malloc(size) : NULL;
    latest = copy ? &kledger_cubins[index] : NULL;
    if (latest) *latest = (struct cubin){NULL, memcpy(copy, code, size), size};
}

static void move_to_captured_stream(uint32_t id, char *arguments) {
    static __thread struct launch_config config;
    void **stream = &config.stream;
    if (id == LAUNCH_KERNEL_EX) { /* Its stream is in a struct that belongs to the caller. */
        config = **(struct launch_config **)arguments;
        *(struct launch_config **)arguments = &config;
    } else {
        for (size_t i = 0; i < COUNT(streamed); i++)
            if (streamed[i].id == id) stream = (void **)(arguments + streamed[i].offset);
    }
    if ((uintptr_t)*stream <= 2) *stream = captured_stream; /* Null, legacy or per-thread. */
}

/* A cuModuleLoad call loads its cubin between its entry and its exit. */
static void note_handle(const struct api_call *call) {
    if (call->exiting && latest && !*call->result) latest->module = **(void ***)call->arguments;
    latest = NULL;
}

static void called(void *unused, int domain, uint32_t id, const void *data) {
    const struct api_call *call = data;
    const struct resource *resource = data;
    if (domain == RESOURCE) keep(resource->module->code, resource->module->size);
    else if (FIRST_MODULE_LOAD <= id && id <= LAST_MODULE_LOAD) note_handle(call);
    else if (!call->exiting) move_to_captured_stream(id, call->arguments);
}

/* Uses the CUPTI that torch has loaded. Returns 0, or else an error. */
int kledger_subscribe(void) {
    void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    int (*subscribe)(void **, void *, void *) = dlsym(torch, "cuptiSubscribe");
    enable = dlsym(torch, "cuptiEnableCallback");
    int error = subscribe && enable ? subscribe(&subscriber, called, NULL) : -1;
    for (uint32_t id = FIRST_MODULE_LOAD; id <= LAST_MODULE_LOAD && !error; id++)
        error = enable(1, subscriber, DRIVER_API, id);
    return error ? error : enable(1, subscriber, RESOURCE, MODULE_LOADED);
}

/* From now on the default stream's work goes to this stream. A null one ends that. */
void kledger_redirect(void *stream) {
    captured_stream = stream;
    for (size_t i = 0; i < COUNT(streamed); i++)
        enable(stream != NULL, subscriber, DRIVER_API, streamed[i].id);
}

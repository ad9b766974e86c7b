/* Serves torch's allocations from the arena, which the judge can read.
 *
 * A kernel that returns its own tensor then needs no copy, wherever torch took the memory from: its
 * cache, a CUDA graph's pool or an extension. Each device's heap.c includes this file, and redefines
 * the functions that torch allocates with. It is loaded before torch, so that its definitions come
 * first. What does not fit goes to the real allocator.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#define MAX_BLOCKS 4096

static struct block { size_t start, end; } blocks[MAX_BLOCKS]; /* In use, by address. */
static size_t used, heap_start, heap_end;
static int serving;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int holds(void *pointer) {
    return heap_start <= (size_t)pointer && (size_t)pointer < heap_end;
}

static void *take(size_t size) {
    if (!serving || size == 0) return NULL;
    size_t mask = (size >= 2 << 20 ? 2 << 20 : 512) - 1, start = heap_start, i;
    pthread_mutex_lock(&lock);
    for (i = 0;; start = blocks[i++].end) {
        start = (start + mask) & ~mask;
        size_t next = i < used ? blocks[i].start : heap_end;
        if (start <= next && size <= next - start && used < MAX_BLOCKS) break;
        if (i == used) {
            pthread_mutex_unlock(&lock);
            return NULL;
        }
    }
    memmove(blocks + i + 1, blocks + i, (used++ - i) * sizeof *blocks);
    blocks[i] = (struct block){start, start + size};
    pthread_mutex_unlock(&lock);
    return (void *)start;
}

static void give_back(void *pointer) {
    if (!serving) return;
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < used && blocks[i].start != (size_t)pointer) i++;
    if (i < used) memmove(blocks + i, blocks + i + 1, (--used - i) * sizeof *blocks);
    pthread_mutex_unlock(&lock);
}

/* The start of the nth block in use, and its size. Past the last one, zero. */
size_t block_in_use(size_t n, size_t *size) {
    if (n >= used) return 0;
    *size = blocks[n].end - blocks[n].start;
    return blocks[n].start;
}

/* A forked child shares the arena but not this table, so it must not allocate from it. */
static void stop_serving(void) { serving = 0; }

void serve(size_t start, size_t size) {
    heap_start = start;
    heap_end = start + size;
    serving = 1;
    pthread_atfork(NULL, NULL, stop_serving);
}

/* The definition that `library` would have used without us. */
#define REAL(library, name) ({ \
    static void *found; \
    found ? found : (found = dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name)); \
})

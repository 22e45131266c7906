// What the stand-ins for libcuda and libamdhip64 share. Their "GPU memory" is the host's, which Soft-RoCE can register.
// STANDIN_GPU_FAULT names a fault, and STANDIN_GPU_LOG a file that gets a line for each context and allocation.
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define GPU_ADDRESS "0000:19:00.0"
// The real libraries align to 256 bytes, and not to a page.
#define MISALIGNMENT 256

// A context belongs to the thread that made it current.
static __thread bool has_context;

static bool has_fault(const char *name) {
  const char *fault = getenv("STANDIN_GPU_FAULT");
  return fault && !strcmp(fault, name);
}

static void note(const char *what, size_t bytes) {
  const char *path = getenv("STANDIN_GPU_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) return;
  fprintf(log, "%s %zu\n", what, bytes);
  fclose(log);
}

// It takes a while, as a real one does, so that a process that does not wait for it is found out.
static void release_context(void) {
  nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
  note("release", 0);
}

static char *allocate(size_t bytes) {
  while (has_fault("hang")) pause();
  if (has_fault("crash")) abort();
  if (has_fault("full")) return NULL;
  // The kernel refuses to pin such pages, as it does a GPU's without a peer memory module.
  int protection = has_fault("unregistrable") ? PROT_NONE : PROT_READ | PROT_WRITE;
  char *pages = mmap(NULL, bytes + MISALIGNMENT, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  note("allocation", bytes);
  return pages == MAP_FAILED ? NULL : pages + MISALIGNMENT;
}

static void copy(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  if (has_fault("corrupt") && bytes) ((unsigned char *)to)[bytes / 2]++;
}

// Gives a descriptor, or -1 unless the range is whole pages.
static int export_range(size_t address, size_t bytes) {
  if ((address | bytes) % (size_t)getpagesize()) return -1;
  note("export", bytes);
  return memfd_create("dma-buf", MFD_CLOEXEC);
}

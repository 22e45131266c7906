/* The shared fabric, its devices, and their domains, regions and completion queues. */
#define _GNU_SOURCE
#include "fabric.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum { MOST_DEVICES = 8 };

struct fabric *fabric;
static struct device devices[MOST_DEVICES];
static int device_count;

static const char *folder(void)
{
	const char *path = getenv("STANDIN_FABRIC");
	if (!path)
		abort();
	return path;
}

void lock(void)
{
	if (pthread_mutex_lock(&fabric->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&fabric->lock);
}

void unlock(void)
{
	pthread_mutex_unlock(&fabric->lock);
}

void note(const char *format, ...)
{
	char path[256];
	va_list values;
	snprintf(path, sizeof(path), "%s/events", folder());
	FILE *events = fopen(path, "ae");
	if (!events)
		abort();
	va_start(values, format);
	vfprintf(events, format, values);
	va_end(values);
	fputc('\n', events);
	fclose(events);
}

int misuse(int code, const char *what)
{
	note("misuse: %s", what);
	errno = code;
	return code;
}

void channel_path(char *path, size_t size, pid_t owner, int channel)
{
	snprintf(path, size, "%s/channel-%d-%d", folder(), owner, channel);
}

/* A port's file. One of the same name after `true_` says what the fabric really has. */
static void read_port(const char *device, const char *name, int slot, char *text, size_t size)
{
	text[0] = 0;
	for (int is_plain = 0; is_plain < 2 && !text[0]; is_plain++) {
		char path[256];
		int length = snprintf(path, sizeof(path), "%s/ports/1/%s%s", device, is_plain ? "" : "true_", name);
		if (slot >= 0)
			snprintf(path + length, sizeof(path) - length, "/%d", slot);
		FILE *file = fopen(path, "re");
		if (!file)
			continue;
		if (fgets(text, size, file))
			text[strcspn(text, "\n")] = 0;
		fclose(file);
	}
}

static void find_devices(void)
{
	glob_t found;
	char text[64];
	if (glob("/sys/class/infiniband/*", 0, NULL, &found))
		return;
	for (size_t at = 0; at < found.gl_pathc && device_count < MOST_DEVICES; at++) {
		struct device *device = &devices[device_count++];
		const char *path = found.gl_pathv[at];
		snprintf(device->public.name, sizeof(device->public.name), "%s", basename(path));
		read_port(path, "lid", -1, text, sizeof(text));
		device->port.lid = strtoul(text, NULL, 16);
		for (int slot = 0; slot < SLOTS; slot++) {
			read_port(path, "pkeys", slot, text, sizeof(text));
			device->port.pkeys[slot] = strtoul(text, NULL, 16);
			read_port(path, "gids", slot, text, sizeof(text));
			inet_pton(AF_INET6, text, device->port.gids[slot].raw);
		}
	}
	globfree(&found);
}

__attribute__((constructor)) static void join_fabric(void)
{
	char path[256];
	struct stat about;
	snprintf(path, sizeof(path), "%s/memory", folder());
	int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (file < 0 || flock(file, LOCK_EX) || fstat(file, &about) || ftruncate(file, sizeof(*fabric)))
		abort();
	fabric = mmap(NULL, sizeof(*fabric), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (fabric == MAP_FAILED)
		abort();
	if (about.st_size == 0) {
		pthread_mutexattr_t kind;
		pthread_mutexattr_init(&kind);
		pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
		pthread_mutex_init(&fabric->lock, &kind);
	}
	flock(file, LOCK_UN);
	close(file);
	find_devices();
}

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);
	if (!memory)
		abort();
	return memory;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = allocate((MOST_DEVICES + 1) * sizeof(*list));
	for (int at = 0; at < device_count; at++)
		list[at] = &devices[at].public;
	*count = device_count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = allocate(sizeof(*context));
	context->device = device;
	context->ops.post_send = post_send;
	context->ops.post_recv = post_recv;
	context->ops.poll_cq = poll_cq;
	context->ops.req_notify_cq = req_notify_cq;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	free(context);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *limits)
{
	(void)context;
	*limits = (struct ibv_device_attr){ .max_qp_wr = 1024, .max_qp_rd_atom = MOST_READS, .max_qp_init_rd_atom = MOST_READS };
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t number, struct _compat_ibv_port_attr *into)
{
	(void)context;
	if (number != 1)
		return misuse(EINVAL, "a query of a port that the device lacks");
	((struct ibv_port_attr *)into)->active_mtu = IBV_MTU_4096;
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *domain = allocate(sizeof(*domain));
	domain->context = context;
	domain->handle = __atomic_add_fetch(&fabric->last_domain, 1, __ATOMIC_RELAXED);
	return domain;
}

int ibv_dealloc_pd(struct ibv_pd *domain)
{
	bool is_busy = false;
	lock();
	for (int at = 1; at < MOST_OBJECTS; at++) {
		is_busy |= fabric->regions[at].owner && fabric->regions[at].domain == domain->handle;
		is_busy |= fabric->pairs[at].owner && fabric->pairs[at].domain == domain->handle;
	}
	unlock();
	if (is_busy)
		return misuse(EBUSY, "a domain is freed before its regions or queue pairs");
	free(domain);
	return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *domain, void *start, size_t length, uint64_t iova, unsigned access)
{
	if (iova != (uintptr_t)start || ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE))) {
		misuse(EINVAL, "a region with remote writes and no local ones, or with another address");
		return NULL;
	}
	if (access & IBV_ACCESS_RELAXED_ORDERING)
		note("relaxed ordering");
	uint32_t key = 1;
	lock();
	while (fabric->regions[key].owner)
		if (++key == MOST_OBJECTS)
			abort();
	fabric->regions[key] = (struct region){ getpid(), domain->handle, iova, length, access };
	unlock();
	struct ibv_mr *region = allocate(sizeof(*region));
	*region = (struct ibv_mr){ .context = domain->context, .pd = domain, .addr = start, .length = length, .lkey = key, .rkey = key };
	return region;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *domain, void *start, size_t length, int access)
{
	if (access & IBV_ACCESS_OPTIONAL_RANGE) {
		misuse(EINVAL, "an optional flag in the old call");
		return NULL;
	}
	return ibv_reg_mr_iova2(domain, start, length, (uintptr_t)start, access);
}

int ibv_dereg_mr(struct ibv_mr *region)
{
	lock();
	fabric->regions[region->lkey].owner = 0;
	unlock();
	free(region);
	return 0;
}

/* A channel is a named pipe, so that a peer's process can wake it. */
struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	static int last;
	char path[256];
	struct ibv_comp_channel *channel = allocate(sizeof(*channel));
	channel->context = context;
	channel->refcnt = __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
	channel_path(path, sizeof(path), getpid(), channel->refcnt);
	if (mkfifo(path, 0600) || (channel->fd = open(path, O_RDWR | O_CLOEXEC)) < 0)
		abort();
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	char path[256];
	channel_path(path, sizeof(path), getpid(), channel->refcnt);
	unlink(path);
	close(channel->fd);
	free(channel);
	return 0;
}

static struct ibv_cq *own_queues[MOST_OBJECTS];

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *tag, struct ibv_comp_channel *channel, int vector)
{
	if (size < 1 || size > MOST_ENTRIES || vector != 0) {
		misuse(EINVAL, "a completion queue beyond the device's limits");
		return NULL;
	}
	uint32_t number = 1;
	lock();
	while (fabric->queues[number].owner)
		if (++number == MOST_OBJECTS)
			abort();
	struct queue *queue = &fabric->queues[number];
	memset(queue, 0, offsetof(struct queue, entries));
	queue->owner = getpid();
	queue->channel = channel ? channel->refcnt : 0;
	queue->size = size;
	unlock();
	struct ibv_cq *cq = allocate(sizeof(*cq));
	*cq = (struct ibv_cq){ .context = context, .channel = channel, .cq_context = tag, .handle = number, .cqe = size };
	return own_queues[number] = cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	bool is_busy = cq->comp_events_completed != 0;
	lock();
	for (int at = 1; at < MOST_OBJECTS; at++)
		is_busy |= fabric->pairs[at].owner && fabric->pairs[at].queue == cq->handle;
	if (!is_busy)
		fabric->queues[cq->handle].owner = 0;
	unlock();
	if (is_busy)
		return misuse(EBUSY, "a completion queue is destroyed with a queue pair, or an event that was not acknowledged");
	free(cq);
	return 0;
}

/* comp_events_completed counts the events that have not been acknowledged. */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **tag)
{
	uint32_t number;
	if (read(channel->fd, &number, sizeof(number)) != sizeof(number))
		return -1;
	*cq = own_queues[number];
	*tag = (*cq)->cq_context;
	(*cq)->comp_events_completed++;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count)
{
	cq->comp_events_completed -= count;
}

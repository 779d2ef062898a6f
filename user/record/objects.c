#include "record/objects.h"

#include "base/macros.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>

/* No file's variables are taken to lie further than this past the start of its code. */
#define FARTHEST_VARIABLE (1ULL << 30)
#define HOST_SIZE (INET6_ADDRSTRLEN + 2)

static void name_path(const struct wait_object *object, char name[OBJECT_NAME_SIZE])
{
    size_t end = MIN(object->text_size, sizeof(object->text));
    char *out = stpcpy(name, object->is_cut ? ELLIPSIS : end ? "" : "/");

    while (end-- > 0) {
        const char *before = memrchr(object->text, '\0', end);
        size_t start = before ? (size_t)(before - object->text) + 1 : 0;

        *out++ = '/';
        out = mempcpy(out, object->text + start, end - start);
        end = start;
    }
    *out = '\0';
}

static const char *host_text(const struct socket_ends *ends, const uint8_t *address,
                             char out[HOST_SIZE])
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    char text[INET6_ADDRSTRLEN] = "";

    if (ends->family == AF_INET || memcmp(address, mapped, sizeof(mapped)) == 0)
        return inet_ntop(AF_INET, address + (ends->family == AF_INET ? 0 : sizeof(mapped)), out,
                         HOST_SIZE);
    inet_ntop(AF_INET6, address, text, sizeof(text));
    (void)snprintf(out, HOST_SIZE, "[%s]", text);
    return out;
}

/* A server's connections are known by its own port, since each client's is new. */
static enum object_kind name_internet(const struct socket_ends *ends, char name[OBJECT_NAME_SIZE])
{
    const char *protocol = ends->protocol == IPPROTO_TCP     ? "tcp"
                           : ends->protocol == IPPROTO_UDP   ? "udp"
                           : ends->protocol == IPPROTO_MPTCP ? "mptcp"
                           : ends->protocol == IPPROTO_SCTP  ? "sctp"
                                                             : "ip";
    unsigned port = ends->local_port, peer_port = ntohs(ends->peer_port);
    char local[HOST_SIZE], peer[HOST_SIZE];

    host_text(ends, ends->local, local);
    host_text(ends, ends->peer, peer);
    if (!ends->listening && !peer_port && (!port || port >= FIRST_PASSING_PORT)) {
        (void)snprintf(name, OBJECT_NAME_SIZE, "%s socket", protocol);
    } else if (!peer_port) {
        (void)snprintf(name, OBJECT_NAME_SIZE, "%s listener %s:%u", protocol, local, port);
        return OBJECT_LISTENER;
    } else if (ends->accepted || (port < FIRST_PASSING_PORT && peer_port >= FIRST_PASSING_PORT)) {
        (void)snprintf(name, OBJECT_NAME_SIZE, "%s %s:%u from %s", protocol, local, port, peer);
    } else {
        (void)snprintf(name, OBJECT_NAME_SIZE, "%s %s:%u", protocol, peer, peer_port);
    }
    return OBJECT_SOCKET;
}

static enum object_kind name_socket(const struct wait_object *object, char name[OBJECT_NAME_SIZE])
{
    const struct socket_ends *ends = &object->socket;
    int size = (int)MIN(object->text_size, sizeof(object->text));
    bool abstract = size && !object->text[0];

    if (ends->family == AF_INET || ends->family == AF_INET6)
        return name_internet(ends, name);
    if (ends->family != AF_UNIX || !size) {
        (void)snprintf(name, OBJECT_NAME_SIZE, "%ssocket",
                       ends->family == AF_UNIX      ? "unix "
                       : ends->family == AF_NETLINK ? "netlink "
                                                    : "");
        return OBJECT_SOCKET;
    }
    (void)snprintf(name, OBJECT_NAME_SIZE, "unix %s%s%.*s", ends->listening ? "listener " : "",
                   abstract ? "@" : "", size - abstract, object->text + abstract);
    return ends->listening ? OBJECT_LISTENER : OBJECT_SOCKET;
}

static void name_anonymous(const struct wait_object *object, char name[OBJECT_NAME_SIZE])
{
    const char *text = object->text + (object->text[0] == '[');

    (void)snprintf(name, OBJECT_NAME_SIZE, "%.*s",
                   object->text_size ? (int)strnlen(text, sizeof(object->text) - 1) : 0, text);
    *strchrnul(name, ']') = '\0';
    if (strcmp(name, "eventpoll") == 0)
        (void)snprintf(name, OBJECT_NAME_SIZE, "epoll");
}

enum object_kind object_name(const struct wait_object *object, char name[OBJECT_NAME_SIZE])
{
    name[0] = '\0';
    switch (object ? object->type : OBJECT_TYPE_NONE) {
    case OBJECT_TYPE_FILE:
        name_path(object, name);
        return OBJECT_FILE;
    case OBJECT_TYPE_FILE_LOCK:
        name_path(object, name);
        return OBJECT_FILE_LOCK;
    case OBJECT_TYPE_MAPPED:
        name_path(object, name);
        return OBJECT_MAPPED_FILE;
    case OBJECT_TYPE_PATH: {
        int size = (int)MIN(object->text_size, sizeof(object->text));

        (void)snprintf(name, OBJECT_NAME_SIZE, "%.*s%s", size, object->text,
                       memchr(object->text, '\0', (size_t)size) ? "" : ELLIPSIS);
        return name[0] ? OBJECT_FILE : OBJECT_NONE;
    }
    case OBJECT_TYPE_ANONYMOUS:
        name_anonymous(object, name);
        return OBJECT_OTHER;
    case OBJECT_TYPE_PIPE:
        (void)snprintf(name, OBJECT_NAME_SIZE, "pipe %" PRIu64, (uint64_t)object->number);
        return OBJECT_PIPE;
    case OBJECT_TYPE_SOCKET:
        return name_socket(object, name);
    case OBJECT_TYPE_FUTEX:
        (void)snprintf(name, OBJECT_NAME_SIZE, "0x%" PRIx64, (uint64_t)object->number);
        return OBJECT_FUTEX;
    case OBJECT_TYPE_CHILD:
        (void)snprintf(name, OBJECT_NAME_SIZE, object->number ? "child %" PRIu64 : "any child",
                       (uint64_t)object->number);
        return OBJECT_CHILD;
    default:
        return OBJECT_NONE;
    }
}

const struct mapping *object_home(const struct image *image, uint64_t address)
{
    const struct mapping *home = NULL, *mapping;

    for (size_t i = 0; (mapping = image_mapping(image, i)) && mapping->start < address; i++)
        if (mapping->binary->kind == BINARY_FILE)
            home = mapping;
    return home && address - home->start < FARTHEST_VARIABLE ? home : NULL;
}

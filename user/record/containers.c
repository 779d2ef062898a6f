#include "record/containers.h"

#include "base/cgroup.h"
#include "base/macros.h"
#include "base/text.h"
#include "process/binary.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <yajl/yajl_tree.h>

#define STATE_SIZE_MAX (8 << 20)
#define NAME_SIZE 512
#define KUBELET_LOGS "/var/log/containers"
#define KUBELET_LOGS_MAX 100000
#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task/"

/* Each file is at `before`, the container's id and `after`. */
static const struct {
    const char *before, *after;
} state_files[] = {
    {"/var/lib/docker/containers/", "/config.v2.json"},
    {"/run/" CONTAINERD_TASKS "k8s.io/", "/config.json"},
    {"/run/" CONTAINERD_TASKS "default/", "/config.json"},
    {"/run/k3s/" CONTAINERD_TASKS "k8s.io/", "/config.json"},
    {"/run/containers/storage/overlay-containers/", "/userdata/config.json"},
};

/* Podman lists all of its containers in these. */
static const char *const lists[] = {
    "/var/lib/containers/storage/overlay-containers/containers.json",
    "/var/lib/containers/storage/overlay-containers/volatile-containers.json",
};

/* containerd's annotations, and the kubelet's own, which CRI-O and Docker pass on. */
static const struct {
    const char *space, *pod, *container;
} pod_keys[] = {
    {"io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
     "io.kubernetes.cri.container-name"},
    {"io.kubernetes.pod.namespace", "io.kubernetes.pod.name", "io.kubernetes.container.name"},
};

static void tree_free_p(yajl_val *tree)
{
    yajl_tree_free(*tree);
}

static yajl_val read_tree(const char *path)
{
    CLEANUP(close_p) int fd = open_regular(path);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > STATE_SIZE_MAX)
        return NULL;
    CLEANUP(free_p) char *text = calloc((size_t)status.st_size + 1, 1);
    return text && read(fd, text, (size_t)status.st_size) > 0 ? yajl_tree_parse(text, NULL, 0)
                                                              : NULL;
}

static yajl_val member(yajl_val object, const char *key, yajl_type type)
{
    return object ? yajl_tree_get(object, (const char *[]){key, NULL}, type) : NULL;
}

static const char *text_of(yajl_val object, const char *key)
{
    yajl_val value = member(object, key, yajl_t_string);

    return value ? value->u.string : NULL;
}

static bool name_from_state(yajl_val state, char name[NAME_SIZE])
{
    yajl_val labels =
        member(state, "annotations", yajl_t_object)
            ?: member(member(state, "Config", yajl_t_object), "Labels", yajl_t_object);

    for (size_t i = 0; i < COUNT_OF(pod_keys); i++) {
        const char *space = text_of(labels, pod_keys[i].space),
                   *pod = text_of(labels, pod_keys[i].pod);
        const char *container = text_of(labels, pod_keys[i].container);

        if (space && pod) {
            (void)snprintf(name, NAME_SIZE, "%s/%s%s%s", space, pod, container ? "/" : "",
                           container ?: "");
            return true;
        }
    }

    const char *own = text_of(state, "Name") ?: text_of(labels, "nerdctl/name");
    if (own)
        (void)snprintf(name, NAME_SIZE, "%s", own + (*own == '/'));
    return own;
}

static bool name_from_list(yajl_val list, const char *id, char name[NAME_SIZE])
{
    for (size_t i = 0; YAJL_IS_ARRAY(list) && i < list->u.array.len; i++) {
        yajl_val names = member(list->u.array.values[i], "names", yajl_t_array);

        if (strcmp(text_of(list->u.array.values[i], "id") ?: "", id) == 0 && names &&
            names->u.array.len && YAJL_IS_STRING(names->u.array.values[0])) {
            (void)snprintf(name, NAME_SIZE, "%s", names->u.array.values[0]->u.string);
            return true;
        }
    }
    return false;
}

/* Whatever the runtime, the kubelet keeps a link called POD_NAMESPACE_CONTAINER-ID.log. */
static bool name_from_logs(const char *id, char name[NAME_SIZE])
{
    DIR *folder = opendir(KUBELET_LOGS);
    char ending[CONTAINER_ID_LENGTH + sizeof("-.log")], stem[NAME_MAX + 1] = "", *rest = stem;
    const struct dirent *entry;

    if (!folder)
        return false;
    (void)snprintf(ending, sizeof(ending), "-%s.log", id);
    for (int seen = 0; !*stem && seen < KUBELET_LOGS_MAX && (entry = readdir(folder)); seen++)
        if (text_ends_with(entry->d_name, ending))
            (void)snprintf(stem, sizeof(stem), "%.*s",
                           (int)(strlen(entry->d_name) - strlen(ending)), entry->d_name);
    closedir(folder);

    const char *pod = strsep(&rest, "_"), *space = strsep(&rest, "_");
    if (rest)
        (void)snprintf(name, NAME_SIZE, "%s/%s/%s", space, pod, rest);
    return rest;
}

static bool find_name(const char *id, char name[NAME_SIZE])
{
    for (size_t i = 0; i < COUNT_OF(state_files); i++) {
        char path[PATH_MAX];

        (void)snprintf(path, sizeof(path), "%s%s%s", state_files[i].before, id,
                       state_files[i].after);
        CLEANUP(tree_free_p) yajl_val state = read_tree(path);
        if (name_from_state(state, name))
            return true;
    }
    if (name_from_logs(id, name))
        return true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        CLEANUP(tree_free_p) yajl_val list = read_tree(lists[i]);

        if (name_from_list(list, id, name))
            return true;
    }
    return false;
}

void containers_free(struct containers *containers)
{
    strtab_free(&containers->ids);
    strtab_free(&containers->texts);
    array_free(&containers->names);
}

const char *containers_name(struct containers *containers, const char *cgroup)
{
    char id[CONTAINER_ID_LENGTH + 1], name[NAME_SIZE];
    int index = cgroup && cgroup_container_id(cgroup, id) ? strtab_add(&containers->ids, id) : -1;
    const char **known = index < 0 ? NULL : array_slot(&containers->names, (size_t)index);

    if (known && !*known)
        *known = strtab_intern(&containers->texts, find_name(id, name) ? name : "");
    return known && *known ? *known : "";
}

#include "profile/labels.h"

#include "base/macros.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

const char *path_tail(const char *path, size_t count)
{
    const char *at = path + strlen(path);

    for (; at > path; at--)
        if (at[-1] == '/' && --count == 0)
            break;
    return at;
}

void path_tidy(char *path)
{
    char *first = path + (*path == '/'), *end = first;

    for (const char *part = first; *part;) {
        size_t length = strcspn(part, "/"), with_slash = length + (part[length] == '/');

        if (length == 2 && text_starts_with(part, "..") && end > first) {
            for (end--; end > first && end[-1] != '/';)
                end--;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            bool climbs = length == 2 && text_starts_with(part, "..");

            end = (char *)memmove(end, part, with_slash) + with_slash;
            first = climbs ? end : first;
        }
        part += with_slash;
    }
    *end = '\0';
}

const char *label_intern(struct strtab *texts, const char *name, const char *signature,
                         const char *path, uint32_t line)
{
    char text[3 * TEXT_MAX], number[16] = "";

    if (line)
        (void)snprintf(number, sizeof(number), ":%u", line);
    (void)snprintf(text, sizeof(text), path ? "%s%s (%s%s)" : "%s%s", name, signature, path,
                   number);
    /* So long a label may have been cut within a character. */
    if (strlen(text) == sizeof(text) - 1)
        text[strlen(name)] = '\0';
    return strtab_intern(texts, text);
}

int path_compare_ends(const char *a, const char *b, size_t *shared_parts)
{
    size_t i = strlen(a), j = strlen(b);

    for (*shared_parts = 0;; i--, j--) {
        int x = !i ? 0 : a[i - 1] == '/' ? 1 : (unsigned char)a[i - 1];
        int y = !j ? 0 : b[j - 1] == '/' ? 1 : (unsigned char)b[j - 1];

        *shared_parts += x <= 1 && y <= 1;
        if (x != y || !x)
            return x - y;
    }
}

static int compare_names(const void *left, const void *right)
{
    const struct namesake *a = *(struct namesake *const *)left;
    const struct namesake *b = *(struct namesake *const *)right;

    return COMPARE(a->is.kind, b->is.kind) ?: COMPARE((uintptr_t)a->is.name, (uintptr_t)b->is.name);
}

static int compare_signatures(const void *left, const void *right)
{
    return strcmp((*(struct namesake *const *)left)->signature,
                  (*(struct namesake *const *)right)->signature);
}

static int compare_places(const void *left, const void *right)
{
    const char *a = (*(struct namesake *const *)left)->is.place;
    const char *b = (*(struct namesake *const *)right)->is.place;
    size_t shared;

    return a == b ? 0 : path_compare_ends(a, b, &shared);
}

static int compare_all(const void *left, const void *right)
{
    const struct namesake *a = *(struct namesake *const *)left;
    const struct namesake *b = *(struct namesake *const *)right;
    int order = compare_signatures(left, right) ?: compare_places(left, right);

    return order ?: COMPARE(a->build, b->build);
}

static size_t count_equal(struct namesake *const *group, size_t count,
                          int (*compare)(const void *, const void *))
{
    size_t equal = 1;

    while (equal < count && compare((const void *)group, (const void *)&group[equal]) == 0)
        equal++;
    return equal;
}

/* Of those with one name, signature and place. */
static bool differ_by_line(struct namesake *const *group, size_t count)
{
    bool moved = false, several_modules = false;

    for (size_t i = 1; i < count; i++) {
        bool other_line = group[i]->is.first_line != group[i - 1]->is.first_line;

        if (other_line && group[i]->build == group[i - 1]->build)
            return true;
        moved |= other_line;
        several_modules |= group[i]->module_path != group[i - 1]->module_path;
    }
    return moved && several_modules;
}

/* Those with one name and signature. With `located`, even a lone one gets its place. */
static void tell_places_apart(struct namesake *const *group, size_t count, bool located)
{
    size_t shared_before = 0, own_places = 0;

    /* A program's _start keeps its name, whether or not a sample fell in the dynamic linker's. */
    for (size_t i = 0; i < count; i += count_equal(group + i, count - i, compare_places))
        own_places += !group[i]->is_system;
    for (size_t i = 0, equal; i < count; i += equal) {
        size_t shared_after = 0;

        equal = count_equal(group + i, count - i, compare_places);
        if (i + equal < count)
            path_compare_ends(group[i]->is.place, group[i + equal]->is.place, &shared_after);

        bool by_line = differ_by_line(group + i, equal);
        const char *path = path_tail(group[i]->is.place, MAX(shared_before, shared_after) + 1);
        bool is_alone = equal == count || (own_places == 1 && !group[i]->is_system);
        for (size_t j = i; j < i + equal; j++) {
            group[j]->by_line = by_line;
            group[j]->path = *path && (located || by_line || !is_alone) ? path : NULL;
        }
        shared_before = shared_after;
    }
}

static void tell_group_apart(struct namesake **group, size_t count)
{
    const char *first = "";
    bool overloaded = false;

    for (size_t i = 0; i < count; i++) {
        first = *first ? first : group[i]->is.signature;
        overloaded |= *group[i]->is.signature && group[i]->is.signature != first;
    }
    for (size_t i = 0; overloaded && i < count; i++)
        group[i]->signature = group[i]->is.signature;
    qsort((void *)group, count, sizeof(*group), compare_all);
    for (size_t i = 0, equal; i < count; i += equal) {
        equal = count_equal(group + i, count - i, compare_signatures);
        tell_places_apart(group + i, equal, overloaded && !*group[i]->signature);
    }
}

int namesakes_tell_apart(struct namesake *all, size_t count)
{
    struct namesake **sorted = (struct namesake **)calloc(count + 1, sizeof(*sorted));

    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &all[i];
        all[i].signature = "";
    }
    qsort((void *)sorted, count, sizeof(*sorted), compare_names);
    for (size_t i = 0, equal; i < count; i += equal) {
        equal = count_equal(sorted + i, count - i, compare_names);
        tell_group_apart(sorted + i, equal);
    }
    free((void *)sorted);
    return 0;
}

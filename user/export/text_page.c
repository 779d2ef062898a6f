#include "export/text_page.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#define RANKED_NAME_SIZE 40
#define REST_COLUMNS 18 /* ", the rest 12.3 ms" */

struct ranked {
    const char *name;
    int64_t ns;
};

size_t page_rows(const struct text_page *page, size_t usual)
{
    return page->options->limit ? page->options->limit : usual;
}

void page_heading(const struct text_page *page, const char *format, ...)
{
    va_list args;

    (void)fputs(page->options->colour ? "\n\033[1m" : "\n", page->out);
    va_start(args, format);
    (void)vfprintf(page->out, format, args);
    va_end(args);
    (void)fputs(page->options->colour ? "\033[0m\n" : "\n", page->out);
}

/*
 * The columns that start at this byte. wcwidth would need a UTF-8 locale; the lead bytes of
 * U+3000 to U+DFFF, and of what is beyond the basic plane, cover nearly all wide characters.
 */
static int columns_at(unsigned char byte)
{
    if ((byte & 0xc0) == 0x80)
        return 0;
    return (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
}

int text_columns(const char *text)
{
    int columns = 0;

    for (; *text; text++)
        columns += columns_at((unsigned char)*text);
    return columns;
}

/* The bytes of as many whole characters as fit. */
static size_t bytes_within(const char *text, int room, int *columns)
{
    size_t size = 0;

    for (*columns = 0; text[size] && *columns + columns_at((unsigned char)text[size]) <= room;
         size++)
        *columns += columns_at((unsigned char)text[size]);
    return size;
}

int page_fit(const struct text_page *page, const char *text, int room)
{
    int columns;

    room = page->options->width ? MAX(room, 4) : UNLIMITED_WIDTH;
    if (!text[bytes_within(text, room, &columns)]) {
        (void)fputs(text, page->out);
        return columns;
    }
    (void)fprintf(page->out, "%.*s...", (int)bytes_within(text, room - 3, &columns), text);
    return columns + 3;
}

void page_wrap(const struct text_page *page, const char *lead, const char *text)
{
    int indent = (int)strlen(lead), columns;

    do {
        size_t size = bytes_within(text, page->text_width - indent, &columns);
        const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
        if (space && space > text)
            size = (size_t)(space - text);
        else if (!page->options->width)
            size += strcspn(text + size, " ");
        (void)fprintf(page->out, "%*s%.*s\n", indent, lead, (int)size, text);
        text += size + strspn(text + size, " ");
        lead = "";
    } while (*text);
}

struct words cell_words(int64_t ns)
{
    return ns ? time_words(ns) : (struct words){"-"};
}

void list_time(struct sentence *list, const char *name, int64_t ns)
{
    sentence_add(list, "%s%s %s", list->used ? ", " : "", name, time_words(ns).text);
}

void ranking_free(struct ranking *ranking)
{
    array_free(&ranking->entries);
    map_free(&ranking->places);
}

void ranking_add(struct ranking *ranking, const char *name, int64_t ns)
{
    if (!ns || ranking->failed)
        return;
    if (!ranking->places.key_size)
        ranking->places = MAP_OF(const char *, size_t);
    size_t *place = map_put(&ranking->places, (const void *)&name, NULL);
    ranking->failed =
        !place || (!*place && array_add(&ranking->entries, (struct ranked){name, 0}) < 0);
    if (ranking->failed)
        return;
    *place = *place ?: ranking->entries.len;
    ranking->entries.items[*place - 1].ns += ns;
}

static int compare_ranked(const void *a, const void *b)
{
    const struct ranked *left = a, *right = b;

    return COMPARE(right->ns, left->ns) ?: strcmp(left->name, right->name);
}

int page_rank(const struct text_page *page, const char *lead, struct ranking *ranking)
{
    struct sentence list = {.used = 0};
    int64_t rest_ns = 0;

    if (ranking->failed)
        return -ENOMEM;
    array_sort(&ranking->entries, compare_ranked);
    for (size_t i = 0; i < ranking->entries.len; i++) {
        const struct ranked *entry = &ranking->entries.items[i];
        int room = page->text_width - (int)strlen(lead) -
                   (i + 1 < ranking->entries.len ? REST_COLUMNS : 0);
        size_t before = list.used;
        size_t name_size = page->options->width ? RANKED_NAME_SIZE : TEXT_MAX;
        char name[TEXT_MAX];

        if (!rest_ns)
            list_time(&list, text_clean(name, name_size, entry->name, TEXT_MAX), entry->ns);
        if (rest_ns || (i && text_columns(list.text) > room)) {
            list.text[list.used = before] = '\0';
            rest_ns += entry->ns;
        }
    }
    if (rest_ns)
        list_time(&list, "the rest", rest_ns);
    /* Only one long name makes it pass the width, and a name may have spaces. */
    if (list.used && !page->options->width)
        (void)fprintf(page->out, "%s%s\n", lead, list.text);
    else if (list.used)
        page_wrap(page, lead, list.text);
    return 0;
}

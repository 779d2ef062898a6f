#include "base/macros.h"
#include "symbols/jit_format.h"

#include <errno.h>

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1
#define MAX_RECORD_SIZE (256 << 20)
#define MAX_RECORDS_AT_ONCE (4 * CODE_HISTORY_MAX_ENTRIES)

enum {
    CODE_LOAD = 0,
    CODE_MOVE = 1
};

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct jitdump_record {
    uint32_t type, size;
    int64_t time;
};

struct code_load {
    struct jitdump_record header;
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
    /* The name and the code follow. */
};

struct code_move {
    struct jitdump_record header;
    uint32_t pid, tid;
    uint64_t vma, old_address, new_address, size, index;
};

union record {
    struct jitdump_record header;
    struct code_load load;
    struct code_move move;
};

static int read_file_header(struct jit_log *log)
{
    struct file_header header;

    if (pread(log->fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != MAGIC ||
        header.size < sizeof(header))
        return -EBADMSG;
    log->consumed = header.size;
    log->own_clock = header.flags & FLAG_ARCH_TIMESTAMP;
    return 0;
}

static int add_record(struct jit_log *log, const union record *record)
{
    int64_t time = log->own_clock ? log->not_before_ns : record->header.time;
    const struct code_entry *moved;

    switch (record->header.type) {
    case CODE_LOAD:
        if (record->header.size <= sizeof(record->load))
            return -EBADMSG;
        return code_history_add(&log->history, record->load.address, record->load.size, time,
                                log->consumed);
    case CODE_MOVE:
        if (record->header.size < sizeof(record->move))
            return -EBADMSG;
        moved = code_history_find(&log->history, record->move.old_address, INT64_MAX);
        return moved ? code_history_add(&log->history, record->move.new_address, record->move.size,
                                        time, moved->record)
                     : 0;
    default:
        return 0;
    }
}

static int read_records(struct jit_log *log, uint64_t size)
{
    int err = 0;

    if (size < sizeof(struct file_header))
        return 0;
    if (log->consumed == 0)
        err = read_file_header(log);
    for (int count = 0; err == 0 && log->consumed + sizeof(struct jitdump_record) <= size;
         count++) {
        union record record = {0};

        if (count == MAX_RECORDS_AT_ONCE)
            return -EFBIG;
        if (pread(log->fd, &record, sizeof(record), (off_t)log->consumed) < 0 ||
            record.header.size < sizeof(record.header) || record.header.size > MAX_RECORD_SIZE)
            return -EBADMSG;
        if (record.header.size > size - log->consumed)
            break;
        err = add_record(log, &record);
        log->consumed += record.header.size;
    }
    return err;
}

static bool read_name(const struct jit_log *log, const struct code_entry *entry,
                      char name[TEXT_MAX])
{
    ssize_t length =
        pread(log->fd, name, TEXT_MAX - 1, (off_t)(entry->record + sizeof(struct code_load)));

    if (length <= 0)
        return false;
    name[length] = '\0';
    return name[0] != '\0';
}

const struct jit_format jitdump_format = {"jitdump", UINT64_C(16) << 30, read_records, read_name};

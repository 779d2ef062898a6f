#include "process/elf_unpack.h"

#include "base/macros.h"

#include <endian.h>
#include <errno.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* The older form starts with this mark and a big-endian size. */
#define OLD_MARK "ZLIB"
#define OLD_HEADER_SIZE 12
#define CHUNK (64 << 10)
/* Enough for the dictionary of `xz -9`, of which only the used part is touched. */
#define XZ_MEMORY_LIMIT (80 << 20)

struct transfer {
    const struct elf_file *file;
    const Elf64_Shdr *section;
    uint64_t offset;
    uint64_t room;
    uint8_t *memory; /* where the output goes; if NULL, to `fd` */
    int fd;
    uint8_t in[CHUNK], out[CHUNK];
};

/* Returns how many bytes it put in `in`; 0 if there are no more. */
static size_t refill(struct transfer *transfer)
{
    const Elf64_Shdr *section = transfer->section;
    size_t size = MIN(CHUNK, section->sh_size - transfer->offset);

    if (!elf_file_read(transfer->file, section->sh_offset + transfer->offset, transfer->in, size))
        return 0;
    transfer->offset += size;
    return size;
}

static int flush(struct transfer *transfer, size_t size)
{
    if (size > transfer->room)
        return -EFBIG;
    transfer->room -= size;
    if (!transfer->memory)
        return write(transfer->fd, transfer->out, size) == (ssize_t)size ? 0 : -ENOSPC;
    transfer->memory = mempcpy(transfer->memory, transfer->out, size);
    return 0;
}

/* Returns the size of a compressed section's header, or a negative errno. */
static int read_header(const struct elf_file *file, const Elf64_Shdr *section, uint64_t *size,
                       bool *is_zstd)
{
    union {
        Elf64_Chdr wide;
        Elf32_Chdr narrow;
        uint8_t old[OLD_HEADER_SIZE];
    } header = {0};
    size_t length = file->is_64bit ? sizeof(header.wide) : sizeof(header.narrow);

    if (!elf_file_read(file, section->sh_offset, &header, MIN(length, section->sh_size)))
        return -EBADMSG;
    *is_zstd = header.narrow.ch_type == ELFCOMPRESS_ZSTD;
    if (memcmp(header.old, OLD_MARK, strlen(OLD_MARK)) == 0) {
        memcpy(size, header.old + strlen(OLD_MARK), sizeof(*size));
        *size = be64toh(*size);
        length = OLD_HEADER_SIZE;
    } else if (header.narrow.ch_type == ELFCOMPRESS_ZLIB || *is_zstd) {
        *size = file->is_64bit ? header.wide.ch_size : header.narrow.ch_size;
    } else {
        return -ENOTSUP;
    }
    return length <= section->sh_size ? (int)length : -EBADMSG;
}

int elf_unpacked_size(const struct elf_file *file, const Elf64_Shdr *section, uint64_t *size)
{
    *size = section->sh_size;

    int status = elf_is_packed(section) ? read_header(file, section, size, &(bool){0}) : 0;
    return MIN(status, 0);
}

static int inflate_all(struct transfer *transfer)
{
    z_stream stream = {0};
    int status = Z_OK, err = 0;

    if (inflateInit(&stream) != Z_OK)
        return -ENOMEM;
    while (status == Z_OK && err == 0) {
        if (stream.avail_in == 0) {
            stream.next_in = transfer->in;
            stream.avail_in = refill(transfer);
        }
        stream.next_out = transfer->out;
        stream.avail_out = CHUNK;
        status = inflate(&stream, Z_NO_FLUSH);
        err = flush(transfer, CHUNK - stream.avail_out);
    }
    inflateEnd(&stream);
    return err < 0 || status == Z_STREAM_END ? err : -EBADMSG;
}

/* A linker that compresses in parallel writes several frames. */
static int unzstd_all(struct transfer *transfer)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = {.src = transfer->in};
    size_t unfinished = 0;
    int err = stream ? 0 : -ENOMEM;

    while (err == 0 && (unfinished || transfer->room > 0)) {
        ZSTD_outBuffer out = {.dst = transfer->out, .size = CHUNK};

        if (in.pos == in.size)
            in = (ZSTD_inBuffer){.src = transfer->in, .size = refill(transfer)};
        unfinished = ZSTD_decompressStream(stream, &out, &in);
        err = ZSTD_isError(unfinished) || (!in.size && !out.pos) ? -EBADMSG
                                                                 : flush(transfer, out.pos);
    }
    ZSTD_freeDStream(stream);
    return err;
}

static int unpack_all(struct transfer *transfer)
{
    uint64_t size;
    bool is_zstd;
    int header_size = read_header(transfer->file, transfer->section, &size, &is_zstd);

    if (header_size < 0)
        return header_size;
    transfer->offset = header_size;

    int err = is_zstd ? unzstd_all(transfer) : inflate_all(transfer);
    return err == -EFBIG || (err == 0 && transfer->room > 0) ? -EBADMSG : err;
}

int elf_unpack_to_file(const struct elf_file *file, const Elf64_Shdr *section, uint64_t size,
                       int fd)
{
    return unpack_all(&(struct transfer){.file = file, .section = section, .room = size, .fd = fd});
}

int elf_unpack(const struct elf_file *file, const Elf64_Shdr *section, size_t limit, uint8_t **out,
               size_t *size)
{
    uint64_t length;
    int err = elf_unpacked_size(file, section, &length);

    if (err < 0)
        return err;
    if (length > limit || section->sh_size > limit)
        return -EFBIG;

    CLEANUP(free_p) uint8_t *bytes = malloc(length + 1);
    if (!bytes)
        return -ENOMEM;
    if (elf_is_packed(section))
        err = unpack_all(
            &(struct transfer){.file = file, .section = section, .room = length, .memory = bytes});
    else if (!elf_file_read(file, section->sh_offset, bytes, length))
        err = -EBADMSG;
    if (err < 0)
        return err;
    *out = TAKE(bytes);
    *size = length;
    return 0;
}

int elf_unpack_xz(const struct elf_file *file, const Elf64_Shdr *section, uint64_t limit, int fd)
{
    struct transfer transfer = {.file = file, .section = section, .room = limit, .fd = fd};
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = LZMA_OK;
    int err = 0;

    if (lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return -ENOMEM;
    while (status == LZMA_OK && err == 0) {
        if (stream.avail_in == 0) {
            stream.next_in = transfer.in;
            stream.avail_in = refill(&transfer);
        }
        stream.next_out = transfer.out;
        stream.avail_out = CHUNK;
        status = lzma_code(&stream, LZMA_RUN);
        err = flush(&transfer, CHUNK - stream.avail_out);
    }
    lzma_end(&stream);
    return err < 0 || status == LZMA_STREAM_END ? err : -EBADMSG;
}

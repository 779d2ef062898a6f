/*
 * What dwell and its parser say to each other. Waking another process costs more than naming an
 * address, so questions go many at a time, through memory that the two share:
 *
 *   dwell                                     parser
 *   writes questions, sends their number  ─►  appends an answer for each
 *   sends a descriptor, or an error       ◄─  sends a request for a file, whenever it needs one
 *   copies the answers, and checks them   ◄─  sends REQUEST_DONE
 *
 * If the parser fails, the number of its answers tells which question it was on. dwell trusts
 * nothing that comes from it.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "process/binary.h"
#include "symbols/object.h"
#include "symbols/resolution.h"

#include <limits.h>

#define EXCHANGE_MAX_QUESTIONS 512
/* Past this many bytes of answers, the parser leaves the other questions. */
#define EXCHANGE_ENOUGH (128 << 10)
#define EXCHANGE_MAX_ANSWER (1 + SYMBOLS_MAX_INLINES * (2 * sizeof(uint32_t) + 4 * TEXT_MAX))

enum question_kind {
    QUESTION_NAME,
    QUESTION_MANGLED_NAME, /* for one that the demangler has failed on */
    QUESTION_FORGET,       /* the binary will not be asked about again */
    QUESTION_EXPIRE,       /* as symbols_expire() */
};

struct question {
    uint64_t address, function_start;
    int64_t taken_ns; /* of JIT code */
    uint32_t binary_id;
    uint16_t kind;
    uint16_t of_variable; /* the two addresses are as symbols_name_variable() has them */
};

/* Each is about the binary of the present question. */
enum request_kind {
    REQUEST_DONE,
    REQUEST_BINARY,     /* its file, and its description in the exchange */
    REQUEST_DEBUG_FILE, /* the ELF file at `text` in root `number`, an enum debug_root */
    REQUEST_DOWNLOAD,   /* the file with the build-id `id`, from debuginfod */
    REQUEST_SCRATCH,    /* an empty file on a disk, with room for `number` bytes */
    REQUEST_JITDUMP,    /* -EPERM for either if it belongs to another user */
    REQUEST_PERF_MAP,
    REQUEST_WARNING, /* no file: `text` is for the user */
};

enum debug_root {
    DEBUG_ROOT_TARGET,
    DEBUG_ROOT_OWN,
    DEBUG_ROOT_COUNT
};

struct parser_request {
    uint32_t kind;
    uint64_t number;
    struct build_id id;
    char text[PATH_MAX];
};

struct exchange {
    /* Written by dwell. */
    struct question questions[EXCHANGE_MAX_QUESTIONS];
    struct {
        enum binary_kind kind;
        uint32_t pid, inner_pid;
        uint64_t base;
        struct build_id id;
        char path[PATH_MAX]; /* of JIT code, its jitdump's, or "" */
    } binary;

    /* Written by the parser. */
    atomic_uint answered, size;
    atomic_bool demangling;
    char answers[EXCHANGE_ENOUGH + EXCHANGE_MAX_ANSWER];
};

/* Writes at most EXCHANGE_MAX_ANSWER bytes, and returns how many. */
size_t exchange_pack(const struct resolution *resolution, char *out);

/* Fills `out`'s symbols, which point into `bytes`. Returns the bytes read; 0 if they are amiss. */
size_t exchange_unpack(const char *bytes, size_t size, struct resolution *out);

/* How the parser sends a request. It returns a descriptor or a negative errno. */
extern int (*exchange_request)(const struct parser_request *request);

#include "unwind/arm64_path.h"

/* In an instruction, number 31 is the stack pointer or else zero, depending on the instruction. */
#define ZERO_REGISTER 31

static const struct content unknown;

void code_path_begin(struct code_path *path, uint64_t address)
{
    *path = (struct code_path){.address = address};
    for (unsigned i = 0; i <= DWREG_SP; i++)
        path->registers[i] = (struct content){.kind = CONTENT_REGISTER, .base = (uint8_t)i};
}

void code_path_call(struct code_path *path)
{
    for (unsigned i = 0; i < DWREG_X19; i++)
        path->registers[i] = unknown;
    path->registers[DWREG_LR] = unknown;
}

static struct content plus(struct content content, int64_t number)
{
    if ((content.kind != CONTENT_REGISTER && content.kind != CONTENT_NUMBER) ||
        __builtin_add_overflow(content.offset, number, &content.offset))
        return unknown;
    return content;
}

static void set_general(struct code_path *path, unsigned number, struct content value)
{
    if (number != ZERO_REGISTER)
        path->registers[number] = value;
}

static struct saved_content *stored_at(struct code_path *path, struct content place)
{
    for (struct saved_content *at = path->stores; at < path->stores + path->store_count; at++)
        if (content_is(at->place, place.kind, place.base) && at->place.offset == place.offset)
            return at;
    return NULL;
}

static bool transfer(struct code_path *path, bool loads, unsigned number, struct content place)
{
    struct saved_content *stored = stored_at(path, place);

    if (loads) {
        place.kind = place.kind == CONTENT_REGISTER ? CONTENT_LOADED : CONTENT_UNKNOWN;
        set_general(path, number, stored ? stored->value : place);
        return true;
    }
    if (place.kind != CONTENT_REGISTER || number < DWREG_X19 || number == ZERO_REGISTER)
        return true;
    if (!stored && path->store_count == PATH_STORES)
        return number < DWREG_FP;
    stored = stored ?: &path->stores[path->store_count++];
    *stored = (struct saved_content){place, path->registers[number]};
    return true;
}

/* ldp and stp */
static bool run_pair(struct code_path *path, uint32_t word)
{
    unsigned width = instruction_bits(word, 30, 2), mode = instruction_bits(word, 23, 2);
    bool is_vector = word >> 26 & 1, loads = word >> 22 & 1;
    int64_t offset = instruction_signed_bits(word, 15, 7) * (4 << (is_vector ? width : width / 2));
    struct content *base = &path->registers[instruction_bits(word, 5, 5)];
    struct content place = width != 2 ? unknown : mode == 1 ? *base : plus(*base, offset);

    if (mode & 1)
        *base = plus(*base, offset);
    return is_vector || (transfer(path, loads, instruction_bits(word, 0, 5), place) &&
                         transfer(path, loads, instruction_bits(word, 10, 5), plus(place, WORD)));
}

/* ldr and str, with a number for an offset */
static bool run_single(struct code_path *path, uint32_t word)
{
    bool is_scaled = word >> 24 & 1, is_vector = word >> 26 & 1;
    unsigned action = instruction_bits(word, 22, 2);
    unsigned mode = is_scaled ? 0 : instruction_bits(word, 10, 2);
    bool is_word = instruction_bits(word, 30, 2) == 3, prefetches = is_word && action == 2;
    int64_t offset = is_scaled ? (int64_t)instruction_bits(word, 10, 12) * WORD
                               : instruction_signed_bits(word, 12, 9);
    struct content *base = &path->registers[instruction_bits(word, 5, 5)];
    struct content place = !is_word ? unknown : mode == 1 ? *base : plus(*base, offset);

    if (mode & 1)
        *base = plus(*base, offset);
    return is_vector || prefetches ||
           transfer(path, action != 0, instruction_bits(word, 0, 5), place);
}

static bool run_memory(struct code_path *path, uint32_t word)
{
    bool is_vector = word >> 26 & 1;

    if ((word & 0x38000000) == 0x28000000)
        return run_pair(path, word);
    if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000)
        return run_single(path, word);
    if ((word & 0xbe800000) == 0x0c800000) /* ld1 and its kin, which move their base */
        path->registers[instruction_bits(word, 5, 5)] = unknown;
    else if (!is_vector && (word & 0x3fe00c00) != 0x38200800) /* all but a store by an index */
        set_general(path, instruction_bits(word, 0, 5), unknown);
    return true;
}

static void run_immediate(struct code_path *path, uint32_t word)
{
    unsigned to = instruction_bits(word, 0, 5);
    int64_t number = (int64_t)instruction_bits(word, 10, 12) << (word >> 22 & 1 ? 12 : 0);

    if ((word & 0xbf800000) == 0x91000000) /* add and sub */
        path->registers[to] =
            plus(path->registers[instruction_bits(word, 5, 5)], word >> 30 & 1 ? -number : number);
    else if ((word & 0x7fe00000) == 0x52800000) /* mov, of 16 bits */
        set_general(path, to,
                    (struct content){(int32_t)instruction_bits(word, 5, 16), CONTENT_NUMBER, 0});
    else if ((word & 0xff800000) == 0x92000000) /* and, which may align the stack */
        path->registers[to] = unknown;
    else
        set_general(path, to, unknown);
}

static void run_registers(struct code_path *path, uint32_t word)
{
    unsigned to = instruction_bits(word, 0, 5), second = instruction_bits(word, 16, 5);
    struct content other = second == ZERO_REGISTER ? unknown : path->registers[second];

    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        set_general(path, to, other);
    else if ((word & 0xbfe00000) == 0x8b200000) /* the add and sub that can move the stack */
        path->registers[to] = other.kind != CONTENT_NUMBER || instruction_bits(word, 10, 6) != 0x18
                                  ? unknown
                                  : plus(path->registers[instruction_bits(word, 5, 5)],
                                         word >> 30 & 1 ? -other.offset : other.offset);
    else if ((word & 0x1fe00000) != 0x1a400000) /* all but ccmp */
        set_general(path, to, unknown);
}

/* A conversion to an integer, a move from a vector's lane, or a move from a system register. */
static bool writes_from_elsewhere(uint32_t word)
{
    unsigned conversion = instruction_bits(word, 16, 3);

    return ((word & 0x5f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 &&
            conversion != 7) ||
           (word & 0xbfe0ec00) == 0x0e002c00 || (word & 0xfff00000) == 0xd5300000;
}

bool code_path_run(struct code_path *path, uint32_t word)
{
    if ((word & 0x0a000000) == 0x08000000)
        return run_memory(path, word);
    if ((word & 0x1c000000) == 0x10000000)
        run_immediate(path, word);
    else if ((word & 0x0e000000) == 0x0a000000)
        run_registers(path, word);
    else if (writes_from_elsewhere(word))
        set_general(path, instruction_bits(word, 0, 5), unknown);
    else if ((word & 0xffa0f800) == 0x04205000) /* addvl, by the length of a vector */
        path->registers[instruction_bits(word, 0, 5)] = unknown;
    else if (word == INSTRUCTION_SVC)
        path->registers[DWREG_X0] = unknown;
    return true;
}

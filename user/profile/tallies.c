#include "profile/tallies.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>

#define BUCKET_BITS 5

void tallies_init(struct tallies *tallies)
{
    tallies->sums = MAP_OF(struct tally_key, struct wait_tally);
    tallies->longest = MAP_OF(uint32_t, struct long_waits);
}

void tallies_free(struct tallies *tallies)
{
    map_free(&tallies->sums);
    map_free(&tallies->longest);
}

int tally_thread(struct tallies *tallies, struct tally_key key, int64_t ns, int64_t life_ns)
{
    struct wait_tally *tally = map_put(&tallies->sums, &key, NULL);

    if (!tally)
        return -ENOMEM;
    tally->ns += ns;
    tally->longest_ns = MAX(tally->longest_ns, life_ns);
    return 0;
}

int tally_time(struct tallies *tallies, struct tally_key key, int64_t ns)
{
    return tally_thread(tallies, key, ns, 0);
}

/* A short wait is sampled in proportion to its length, so it stands for its weight over that. */
int tally_length(struct tallies *tallies, struct tally_key key, int64_t ns, int64_t length_ns,
                 bool measured)
{
    int shift = MAX(0, 63 - __builtin_clzll((uint64_t)length_ns | 1) - BUCKET_BITS);

    key.kind = TALLY_LENGTH;
    key.by[0] = (uint32_t)((shift << BUCKET_BITS) + (length_ns >> shift));

    struct wait_tally *tally = map_put(&tallies->sums, &key, NULL);
    if (!tally)
        return -ENOMEM;
    tally->ns += ns;
    tally->count += measured ? 1 : length_ns ? (double)ns / (double)length_ns : 0;
    tally->longest_ns = MAX(tally->longest_ns, length_ns);
    tally->estimated |= !measured;
    return 0;
}

int tally_long_wait(struct tallies *tallies, const struct long_wait *wait)
{
    struct long_waits *kept = map_put(&tallies->longest, &wait->node, NULL);
    size_t place = LONGEST_KEPT;

    if (!kept)
        return -ENOMEM;
    while (place > 0 && kept->all[place - 1].length_ns < wait->length_ns)
        place--;
    if (place == LONGEST_KEPT)
        return 0;
    memmove(&kept->all[place + 1], &kept->all[place], (LONGEST_KEPT - 1 - place) * sizeof(*wait));
    kept->all[place] = *wait;
    return 0;
}

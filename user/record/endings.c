#include "record/endings.h"

#include "base/macros.h"
#include "base/text.h"
#include "symbols/arch.h"

/* Names are matched by their starts, since the compiler adds endings. */
static const char *const soft_entries[] = {"handle_softirqs", "__do_softirq", "do_softirq",
                                           "run_ksoftirqd", NULL};
/* A thread that sends to loopback, or into a veth, goes on to deliver the packet itself. */
static const char *const delivering[] = {"process_backlog", "__netif_receive_skb", NULL};
static const char *const sending[] = {"__dev_queue_xmit", "ip_finish_output", "ip6_finish_output",
                                      "netif_rx", NULL};

/* The first that has a frame wins. */
static const struct {
    enum wait_ending ending;
    const char *const starts[8];
} kinds[] = {
    {ENDING_DISK,
     {"blk_update_request", "blk_mq_", "blk_complete_", "blk_done_", "bio_endio", "iomap_dio_",
      "folio_end_"}},
    {ENDING_NETWORK, {"net_rx_action", "net_tx_action", "tcp_", "sock_def_", "sk_stream_"}},
    {ENDING_ALARM, {"it_real_fn", "posix_timer_fn", "run_posix_cpu_timers"}},
    {ENDING_TIMER,
     {"hrtimer_", "__hrtimer_", "call_timer_fn", "run_timer_", "__run_timer", "process_timeout"}},
};

/* The index of the first frame that starts with any of these, or `count`. */
static size_t find(const struct kernel_frame *frames, size_t count, const char *const *starts)
{
    for (size_t i = 0; i < count; i++)
        for (const char *const *start = starts; *start; start++)
            if (text_starts_with(frames[i].name, *start))
                return i;
    return count;
}

static bool delivers_own_packet(const struct kernel_frame *frames, size_t count, size_t soft)
{
    static const char *const polling[] = {"napi_gro_", "gro_", "napi_complete",
                                          "netif_receive_skb_list", NULL};

    return find(frames, soft, delivering) < soft && find(frames, soft, polling) == soft &&
           find(frames + soft, count - soft, sending) < count - soft;
}

enum wait_ending ending_of(const struct kernel_frame *frames, size_t count, size_t *depth)
{
    size_t hard = 0, soft = find(frames, count, soft_entries);

    *depth = 0;
    while (hard < count && !arch_is_interrupt_entry(frames[hard].name))
        hard++;
    if (!count || (count == 1 && !frames[0].named))
        return ENDING_UNKNOWN;
    if (hard == count && (soft == count || delivers_own_packet(frames, count, soft)))
        return ENDING_THREAD;
    *depth = (hard < count ? hard : soft) + 1;

    size_t own = MIN(hard, soft);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (find(frames, own, kinds[i].starts) < own)
            return kinds[i].ending;
    return ENDING_INTERRUPT;
}

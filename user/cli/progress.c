#include "cli/progress.h"

#include "base/child.h"
#include "base/clock.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>

static double seconds(int64_t ns)
{
    return (double)ns / NS_PER_S;
}

static void add_rate(struct progress *progress, double hz)
{
    double step = hz - progress->mean_hz;

    progress->least_hz = progress->seconds ? fmin(progress->least_hz, hz) : hz;
    progress->most_hz = fmax(progress->most_hz, hz);
    progress->mean_hz += step / (double)++progress->seconds;
    progress->squares += step * (hz - progress->mean_hz);
}

static void show_stats(struct progress *progress, const struct recorder_status *status)
{
    int64_t cpu_ns = own_cpu_ns() + status->counters.busy_ns;
    double elapsed = seconds(status->counted_ns - progress->counted_ns);

    if (progress->counted_ns && status->counters.timers) {
        add_rate(progress, (double)(status->counters.ticks - progress->ticks) / elapsed /
                               status->counters.timers);
        cli_status(NULL);
        (void)fprintf(
            stderr,
            "%6.1f s  rate: mean %.1f, min %.1f, max %.1f, deviation %.1f Hz  samples %" PRId64
            "  lost %" PRId64 "  own CPU %.1f%%%s\n",
            seconds(status->recorded_ns), progress->mean_hz, progress->least_hz, progress->most_hz,
            sqrt(progress->squares / (double)progress->seconds), status->samples,
            status->lost_samples, 100 * seconds(cpu_ns - progress->own_cpu_ns) / elapsed,
            status->paused ? "  (paused)" : "");
    }
    progress->counted_ns = status->counted_ns;
    progress->ticks = status->counters.ticks;
    progress->own_cpu_ns = cpu_ns;
}

void progress_show(struct progress *progress, const struct recorder_status *status)
{
    char of[32] = "", line[128];

    if (progress->realtime_stats) {
        if (status->counted_ns != progress->counted_ns)
            show_stats(progress, status);
        return;
    }
    if (progress->duration_ns)
        (void)snprintf(of, sizeof(of), " of %g", seconds(progress->duration_ns));
    (void)snprintf(line, sizeof(line),
                   "dwell: %s %.1f%s s, %" PRId64 " samples, %" PRId64 " lost (Ctrl-C stops)",
                   status->paused ? "paused at" : "recorded", seconds(status->recorded_ns), of,
                   status->samples, status->lost_samples);
    cli_status(line);
}

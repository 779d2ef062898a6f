/* The report page's data. user/page/recording.js reads it. */
#include "base/clock.h"
#include "export/viewers.h"
#include "page/page.h"
#include "profile/query.h"
#include "profile/sites.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static void add_heading(struct page *page, const struct profile *profile)
{
    time_t started = profile->started_unix_ns / NS_PER_S;
    struct tm parts;
    char date[64];

    json_text(page->json, "title", *profile->target ? profile->target : "profile");
    json_text(page->json, "mode", view_mode_name(profile->view.mode));
    page_origin(page, &profile->origin);
    json_open_array(page->json, "facts");
    if (page_scope(&profile->view))
        json_text(page->json, NULL, page_scope(&profile->view));
    if (is_imported(&profile->origin)) {
        json_text(page->json, NULL, profile->origin.format);
    } else {
        page_format(page, NULL, "%.2f s", (double)profile->duration_ns / NS_PER_S);
        page_format(page, NULL, "%" PRId64 " samples at %" PRId64 " Hz", profile->quality.samples,
                    profile->frequency_hz);
    }
    if (started && gmtime_r(&started, &parts) && strftime(date, sizeof(date), "%F %R UTC", &parts))
        json_text(page->json, NULL, date);
    if (profile->hosts.len > 1)
        page_format(page, NULL, "%zu hosts", profile->hosts.len);
    else if (*profile->host)
        json_text(page->json, NULL, profile->host);
    if (*profile->kernel)
        page_format(page, NULL, "Linux %s", profile->kernel);
    yajl_gen_array_close(page->json);

    json_open_array(page->json, "remarks");
    array_each (remark, &profile->quality.remarks)
        page_remark(page, "", remark);
    yajl_gen_array_close(page->json);
}

static void add_names(struct page *page, const struct profile *profile)
{
    json_open_array(page->json, "frames");
    array_each (frame, &profile->frames) {
        bool by_module = frame->kind != FRAME_SCRIPT && frame->module != PROFILE_NONE;

        page_frame(page, frame->kind, frame->label,
                   by_module ? profile->modules.items[frame->module].path : frame->file,
                   frame->unnamed);
    }
    yajl_gen_array_close(page->json);

    json_open_array(page->json, "ranks");
    array_each (frame, &profile->frames)
        json_integer(page->json, NULL, frame_rank(profile, frame));
    yajl_gen_array_close(page->json);

    json_open_array(page->json, "waitClasses");
    for (int i = 0; i < WAIT_CLASS_COUNT; i++)
        json_text(page->json, NULL, wait_class_name(i));
    yajl_gen_array_close(page->json);

    json_open_array(page->json, "activities");
    array_each (activity, &profile->activities)
        json_text(page->json, NULL, activity->name);
    yajl_gen_array_close(page->json);
}

struct html_lane {
    uint32_t position; /* in the page's list of threads */
    int64_t samples, last_us;
    /* Its last sampled wait and its last measured one, whose pieces may come mixed. */
    struct html_wait {
        const struct profile_sample *first;
        int64_t place;
    } waits[2];
};

static void add_thread(struct page *page, const struct profile *profile,
                       const struct profile_thread *thread, const struct html_lane *lane)
{
    const struct profile_process *process = &profile->processes.items[thread->process];
    const char *host = process_host(profile, process);

    json_open_object(page->json, NULL);
    page_format(page, "process", "%s%s%s", host ?: "", host ? " / " : "", process->name);
    json_integer(page->json, "pid", process->pid);
    json_text(page->json, "name", thread->name);
    json_integer(page->json, "tid", thread->tid);
    json_integer(page->json, "samples", lane->samples);
    json_open_array(page->json, "ledger");
    for (int state = 0; state < STATE_COUNT; state++)
        json_integer(page->json, NULL, thread->ledger_ns[state]);
    yajl_gen_array_close(page->json);
    yajl_gen_map_close(page->json);
}

static void pack_tree(struct page *page, const struct profile *profile,
                      const struct call_site *sites)
{
    json_integer(page->json, "nodes", (int64_t)profile->nodes.len);
    for (size_t i = 1; i < profile->nodes.len; i++) {
        page_pack(page, i - profile->nodes.items[i].parent);
        page_pack(page, profile->nodes.items[i].frame);
    }
    for (size_t i = 1; i < profile->nodes.len; i++) {
        page_pack(page, i - sites[i].own);
        page_pack(page, i - sites[i].named);
    }
}

/* PROFILE_NONE becomes 0. */
static void pack_optional(struct page *page, uint32_t index)
{
    page_pack(page, index == PROFILE_NONE ? 0 : (uint64_t)index + 1);
}

/* Only a measured wait has a stretch to mark. The window may have cut it, and so cuts its causes'.
 */
static void pack_chain(struct page *page, const struct profile *profile,
                       const struct profile_sample *sample, const struct html_lane *lanes)
{
    page_pack(page, sample->links);
    for (size_t i = 0; i < sample->links; i++) {
        const struct profile_link *link = &profile_chain(profile, sample)[i];
        int64_t start_ns = MAX(link->start_ns, sample->time_ns);
        int64_t end_ns = MAX(start_ns, MIN(link->end_ns, profile->end_ns));

        pack_optional(page, link->object);
        page_pack(page, link->cause);
        pack_optional(page,
                      link->thread == PROFILE_NONE ? PROFILE_NONE : lanes[link->thread].position);
        pack_optional(page, link->function);
        page_pack(page, link->state | link->estimated << 2);
        page_pack(page, lroundf(100 * link->share));
        page_pack(page, sample->measured ? (start_ns - sample->time_ns) / NS_PER_US : 0);
        page_pack(page, sample->measured ? (end_ns - start_ns) / NS_PER_US : 0);
    }
}

/* A time is the signed step, in microseconds, from the thread's last. */
static void pack_samples(struct page *page, const struct profile *profile, struct html_lane *lanes)
{
    int64_t links = 0;

    array_each (sample, &profile->samples) {
        struct html_lane *lane = &lanes[sample->thread];
        int64_t step = (sample->time_ns - profile->start_ns) / NS_PER_US - lane->last_us;
        struct html_wait *wait = &lane->waits[sample->measured];
        bool continues = sample->continues && sample->links && wait->first &&
                         wait->first->first_link == sample->first_link;

        lane->last_us += step;
        lane->samples++;
        page_pack(page, lane->position);
        page_pack(page, step < 0 ? -2 * step - 1 : 2 * step);
        page_pack(page, sample->weight_ns);
        page_pack(page, sample->node);
        page_pack(page,
                  sample->state | sample->measured << 2 | continues << 3 | sample->wait_class << 4);
        page_pack(page, sample->activities);
        pack_optional(page, sample->waker);
        if (continues) {
            page_pack(page, lane->samples - wait->place);
        } else if (sample->state != STATE_CPU) {
            *wait = (struct html_wait){sample, lane->samples};
            pack_optional(page, sample->object);
            pack_chain(page, profile, sample, lanes);
            links += sample->links;
        }
    }
    json_integer(page->json, "links", links);
}

int export_html(const struct profile *profile, const struct export_options *options, FILE *out,
                struct error *error)
{
    CLEANUP(free_p) uint32_t *busiest = profile_busiest_threads(profile);
    CLEANUP(free_p) struct html_lane *lanes = calloc(profile->threads.len + 1, sizeof(*lanes));
    CLEANUP(free_p) struct call_site *sites = profile_sites(profile);
    CLEANUP(page_free_p) struct page *page = page_new(PAGE_REPORT, out);

    (void)options;
    (void)error;
    if (!busiest || !lanes || !sites || !page)
        return -ENOMEM;
    add_heading(page, profile);
    add_names(page, profile);
    json_integer(page->json, "start", profile->start_ns);
    json_integer(page->json, "length", profile->end_ns - profile->start_ns);
    json_open_array(page->json, "startedUnix");
    json_integer(page->json, NULL, profile->started_unix_ns / NS_PER_S);
    json_integer(page->json, NULL, profile->started_unix_ns % NS_PER_S);
    yajl_gen_array_close(page->json);
    json_bool(page->json, "causesInTree", profile->view.causes);
    json_bool(page->json, "tasks", profile->view.tasks);
    json_text(page->json, "ledger",
              profile->view.tasks || profile->view.critical_path ? "Estimated times"
              : profile->quality.ledger_estimated                ? "Times, estimated at the edges,"
                                                                 : "Exact times");

    pack_tree(page, profile, sites);
    for (size_t i = 0; i < profile->threads.len; i++)
        lanes[busiest[i]].position = i;
    pack_samples(page, profile, lanes);
    json_open_array(page->json, "threads");
    for (size_t i = 0; i < profile->threads.len; i++)
        add_thread(page, profile, &profile->threads.items[busiest[i]], &lanes[busiest[i]]);
    yajl_gen_array_close(page->json);
    return page_finish(page);
}

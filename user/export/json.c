/* The totals, by thread, for scripts. docs/formats.md lists the keys. */
#include "base/json_writer.h"
#include "export/json_tables.h"
#include "profile/query.h"

#include <errno.h>

#define JSON_VERSION 1

static void put_states(yajl_gen json, const struct view *view, const int64_t ns[STATE_COUNT])
{
    json_integer(json, "wall_ns", wall_ns(ns));
    for (int state = 0; state < STATE_COUNT; state++) {
        char key[32];
        (void)snprintf(key, sizeof(key), "%s_ns", view_state_name(view, state));
        json_integer(json, key, ns[state]);
    }
}

static void put_times(yajl_gen json, const struct view *view, const int64_t *ledger_ns,
                      const int64_t *sampled_ns, const int64_t *wait_ns)
{
    put_states(json, view, ledger_ns);
    json_open_object(json, "sampled");
    put_states(json, view, sampled_ns);
    yajl_gen_map_close(json);
    json_open_object(json, "waits");
    for (int i = WAIT_NONE + 1; i < (view->tasks ? WAIT_CLASS_COUNT : WAIT_CHANNEL); i++)
        json_integer(json, wait_class_name(i), wait_ns[i]);
    yajl_gen_map_close(json);
}

static void put_thread(yajl_gen json, const struct profile *profile,
                       const struct profile_thread *thread)
{
    const struct profile_process *process = &profile->processes.items[thread->process];

    json_open_object(json, NULL);
    json_integer(json, "pid", process->pid);
    json_integer(json, "tid", thread->tid);
    json_text(json, "process", process->comm);
    json_text(json, "name", thread->comm);
    json_text(json, "process_title", process->name);
    json_text(json, "title", thread->name);
    json_text(json, "cgroup", process->cgroup);
    json_text(json, "cgroup_title", process->cgroup_title);
    json_text(json, "host", process->host);
    json_integer(json, "start_ns", thread->start_ns);
    json_integer(json, "end_ns", thread->end_ns);
    json_integer(json, "switches", thread->switches);
    put_times(json, &profile->view, thread->ledger_ns, thread->sampled_ns, thread->wait_ns);
    json_open_object(json, "activities");
    for (size_t i = 0; i < profile->activities.len; i++)
        json_integer(json, profile->activities.items[i].name, thread->activity_ns[i]);
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
}

static void put_hosts(yajl_gen json, const struct profile *profile)
{
    json_open_array(json, "hosts");
    array_each (host, &profile->hosts) {
        if (!host->threads)
            continue;
        json_open_object(json, NULL);
        json_text(json, "name", host->name);
        json_integer(json, "switches", host->switches);
        put_times(json, &profile->view, host->ledger_ns, host->sampled_ns, host->wait_ns);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_processes(yajl_gen json, const struct profile *profile)
{
    json_open_array(json, "processes");
    array_each (process, &profile->processes) {
        json_open_object(json, NULL);
        json_integer(json, "pid", process->pid);
        json_integer(json, "parent_pid", process->parent_pid);
        json_text(json, "name", process->comm);
        json_text(json, "title", process->name);
        json_text(json, "command", process->command);
        json_text(json, "cgroup", process->cgroup);
        json_text(json, "cgroup_title", process->cgroup_title);
        json_text(json, "host", process->host);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_remarks(yajl_gen json, const struct profile *profile, const char *key, bool warning)
{
    json_open_array(json, key);
    array_each (remark, &profile->quality.remarks)
        if (remark->warning == warning)
            json_text(json, NULL, remark->text);
    yajl_gen_array_close(json);
}

static void put_coverage(yajl_gen json, const struct stack_coverage sides[SIDES_OF_CPU])
{
    for (int side = 0; side < SIDES_OF_CPU; side++) {
        json_open_object(json, side == SIDE_ON_CPU ? "on_cpu" : "off_cpu");
        json_integer(json, "sampled_ns", sides[side].ns);
        json_integer(json, "complete_ns", sides[side].complete_ns);
        json_fraction(json, "named_share", named_share(&sides[side]));
        yajl_gen_map_close(json);
    }
}

static void put_process_quality(yajl_gen json, const struct profile_quality *quality)
{
    json_open_array(json, "processes");
    array_each (process, &quality->processes) {
        if (!process->name)
            continue;
        json_open_object(json, NULL);
        json_integer(json, "pid", process->pid);
        json_text(json, "title", process->name);
        json_text(json, "host", process->host);
        put_coverage(json, process->sides);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_reasons(yajl_gen json, const struct gap_total gaps[GAP_COUNT])
{
    json_open_object(json, "reasons");
    for (unsigned gap = 0; gap < GAP_COUNT; gap++) {
        if (!gaps[gap].samples)
            continue;
        json_open_object(json, gap_name(gap));
        json_integer(json, "samples", gaps[gap].samples);
        json_integer(json, "ns", gaps[gap].ns);
        yajl_gen_map_close(json);
    }
    yajl_gen_map_close(json);
}

static void put_quality(yajl_gen json, const struct profile *profile)
{
    const struct profile_quality *quality = &profile->quality;

    json_open_object(json, "samples");
    json_integer(json, "total", quality->samples);
    json_integer(json, "complete", quality->complete_samples);
    json_integer(json, "truncated", quality->truncated_samples);
    json_integer(json, "lost", quality->lost_samples);
    yajl_gen_map_close(json);

    json_open_object(json, "losses");
    array_each (loss, &quality->losses)
        json_integer(json, loss->name, loss->count);
    yajl_gen_map_close(json);

    json_open_object(json, "quality");
    json_integer(json, "complete_ns", quality->complete_ns);
    json_integer(json, "truncated_ns", quality->truncated_ns);
    json_integer(json, "lost_ns", quality->lost_ns);
    json_fraction(json, "named_share", quality->named_share);
    put_reasons(json, quality->gaps);
    put_coverage(json, quality->sides);
    put_process_quality(json, quality);
    json_open_object(json, "causes");
    json_integer(json, "waited_ns", quality->waited_ns);
    json_integer(json, "unknown_ns", quality->unknown_cause_ns);
    json_integer(json, "estimated_ns", quality->estimated_cause_ns);
    json_integer(json, "unended_ns", quality->unended_ns);
    yajl_gen_map_close(json);
    json_bool(json, "ledger_estimated", quality->ledger_estimated || profile->view.critical_path);
    json_bool(json, "finished", !quality->unfinished);
    put_remarks(json, profile, "warnings", true);
    put_remarks(json, profile, "remarks", false);
    yajl_gen_map_close(json);
}

static void put_recording(yajl_gen json, const struct profile *profile)
{
    json_integer(json, "version", JSON_VERSION);
    json_integer(json, "duration_ns", profile->duration_ns);
    json_integer(json, "frequency_hz", profile->frequency_hz);
    json_integer(json, "started_unix_ns", profile->started_unix_ns);
    json_integer(json, "start_ns", profile->start_ns);
    json_integer(json, "end_ns", profile->end_ns);
    json_integer(json, "paused_ns", profile->paused_ns);
    json_integer(json, "own_cpu_ns", profile->own_cpu_ns);
    json_integer(json, "bpf_cpu_ns", profile->bpf_cpu_ns);
    json_text(json, "target", profile->target);
    json_text(json, "host", profile->host);
    json_text(json, "kernel", profile->kernel);
    json_text(json, "mode", view_mode_name(profile->view.mode));
}

int export_json(const struct profile *profile, const struct export_options *options, FILE *out,
                struct error *error)
{
    CLEANUP(free_p) uint32_t *order = profile_busiest_threads(profile);
    CLEANUP(json_free_p) yajl_gen json = json_new(out, true);

    if (!order || !json)
        return error_system(error, ENOMEM, "can't write json");
    json_open_object(json, NULL);
    put_recording(json, profile);
    put_quality(json, profile);
    json_integer(json, "switches", profile->switches);
    put_times(json, &profile->view, profile->ledger_ns, profile->nodes.items[PROFILE_ROOT].total_ns,
              profile->wait_ns);
    json_open_object(json, "activities");
    array_each (activity, &profile->activities)
        json_integer(json, activity->name, activity->ns);
    yajl_gen_map_close(json);
    if (json_tables(json, profile, options) < 0)
        return error_system(error, ENOMEM, "can't write json");
    put_hosts(json, profile);
    put_processes(json, profile);
    json_open_array(json, profile->view.tasks ? "tasks" : "threads");
    for (size_t i = 0; i < profile->threads.len; i++)
        put_thread(json, profile, &profile->threads.items[order[i]]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    return 0;
}

/* Runtimes of which dwell knows only enough to say what their stacks lack. */
#include "runtimes/runtime.h"

const struct runtime dotnet_runtime = {
    .files = {"libcoreclr.so"},
    .frames = FRAMES_FROM_MAP,
    .warning = ".NET's methods have no names without a perf map: start it with "
               "DOTNET_PerfMapEnabled=1",
    .waits.on_conditions = true,
};

const struct runtime erlang_runtime = {
    .files = {"beam.smp", "beam.*.smp"},
    .frames = FRAMES_FROM_MAP,
    .warning = "Erlang's functions have no names without a perf map: start it with +JPperf true",
    .generated_stop = "Erlang runs its processes on stacks of their own",
};

const struct runtime perl_runtime = {
    .files = {"libperl.so*", "perl", "perl5*"},
    .functions = {"Perl_runops_"},
    UNREAD("Perl"),
};

const struct runtime lua_runtime = {
    .files = {"liblua[-.5]*", "libluajit*", "lua", "lua5*", "luajit*"},
    .functions = {"luaV_execute", "lua_pcall"},
    UNREAD("Lua"),
    .generated_stop = "LuaJIT's compiled code can't be unwound",
};

/*
 * Built against one Python's own headers, this prints each offset as the headers have it and as
 * dwell does. Its standard input is the start of that Python's _PyRuntime.
 */
#define Py_BUILD_CORE 1
#include <stddef.h>

#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "python/layout.h"

typedef struct _gil_runtime_state Gil;

static struct python_layout common_layout(void)
{
    return (struct python_layout){
        .runtime_interpreters = offsetof(_PyRuntimeState, interpreters.head),
        .runtime_finalizing = offsetof(_PyRuntimeState, _finalizing),
        .dict_keys = offsetof(PyDictObject, ma_keys),
        .interpreter_next = offsetof(PyInterpreterState, next),
        .gil_holder = offsetof(Gil, last_holder),
        .gil_locked = offsetof(Gil, locked),
        .thread_next = offsetof(PyThreadState, next),
        .thread_interpreter = offsetof(PyThreadState, interp),
        .thread_id = offsetof(PyThreadState, thread_id),
        .thread_switches = offsetof(PyThreadState, context_ver),
        .code_file = offsetof(PyCodeObject, co_filename),
        .code_first_line = offsetof(PyCodeObject, co_firstlineno),
        .object_type = offsetof(PyObject, ob_type),
        .type_name = offsetof(PyTypeObject, tp_name),
        .bytes_size = offsetof(PyVarObject, ob_size),
        .bytes_data = offsetof(PyBytesObject, ob_sval),
        .text_length = offsetof(PyASCIIObject, length),
        .text_state = offsetof(PyASCIIObject, state),
        .text_ascii_data = sizeof(PyASCIIObject),
        .text_compact_data = sizeof(PyCompactUnicodeObject),
    };
}

static void add_threads(struct python_layout *at)
{
#if PY_MINOR_VERSION <= 11
    at->runtime_gil = offsetof(_PyRuntimeState, ceval.gil);
    at->runtime_state = offsetof(_PyRuntimeState, gilstate.tstate_current);
    at->interpreter_modules = offsetof(PyInterpreterState, modules);
#else
    at->interpreter_modules = offsetof(PyInterpreterState, imports.modules);
    at->interpreter_gil = offsetof(PyInterpreterState, ceval.gil);
#endif
#if PY_MINOR_VERSION <= 10
    at->interpreter_threads = offsetof(PyInterpreterState, tstate_head);
    at->thread_frame = offsetof(PyThreadState, frame);
#else
    at->interpreter_threads = offsetof(PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION == 10
    at->thread_cframe = offsetof(PyThreadState, cframe);
    at->cframe_previous = offsetof(CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    at->thread_cframe = offsetof(PyThreadState, cframe);
    at->cframe_frame = offsetof(_PyCFrame, current_frame);
    at->cframe_previous = offsetof(_PyCFrame, previous);
#elif PY_MINOR_VERSION >= 13
    at->thread_frame = offsetof(PyThreadState, current_frame);
#endif
}

static void add_frames(struct python_layout *at)
{
#if PY_MINOR_VERSION <= 10
    at->frame_previous = offsetof(PyFrameObject, f_back);
    at->frame_code = offsetof(PyFrameObject, f_code);
    at->frame_instruction = offsetof(PyFrameObject, f_lasti);
    at->code_name = offsetof(PyCodeObject, co_name);
#else
    at->frame_previous = offsetof(_PyInterpreterFrame, previous);
    at->code_name = offsetof(PyCodeObject, co_qualname);
    at->code_instructions = offsetof(PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 9
    at->code_lines = offsetof(PyCodeObject, co_lnotab);
#else
    at->code_lines = offsetof(PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    at->frame_code = offsetof(_PyInterpreterFrame, f_code);
    at->frame_instruction = offsetof(_PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    at->frame_code = offsetof(_PyInterpreterFrame, f_executable);
    at->frame_instruction = offsetof(_PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 12
    at->frame_owner = offsetof(_PyInterpreterFrame, owner);
    _Static_assert(FRAME_OWNED_BY_FRAME_OBJECT + 1 == PYTHON_OWNER_ENTRY, "the last true frame");
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    at->frame_copy = offsetof(_PyInterpreterFrame, tlbc_index);
    at->code_copies = offsetof(PyCodeObject, co_tlbc);
    _Static_assert(offsetof(_PyCodeArray, entries) == 8, "after one word");
#endif
}

static void add_attributes(struct python_layout *at)
{
#if PY_MINOR_VERSION <= 10
    at->frame_locals = offsetof(PyFrameObject, f_localsplus);
    at->type_dict_offset = offsetof(PyTypeObject, tp_dictoffset);
#else
    at->frame_locals = offsetof(_PyInterpreterFrame, localsplus);
    at->type_keys = offsetof(PyHeapTypeObject, ht_cached_keys);
    at->values_items = offsetof(PyDictValues, values);
    _Static_assert(offsetof(PyDictKeysObject, dk_log2_index_bytes) == 9 &&
                       offsetof(PyDictKeysObject, dk_kind) == 10 &&
                       offsetof(PyDictKeysObject, dk_nentries) == 24 &&
                       offsetof(PyDictKeysObject, dk_indices) == 32,
                   "as bpf/runtimes/python/name.bpf.c has them");
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    at->object_dict = 3 * sizeof(PyObject *);
#elif PY_MINOR_VERSION >= 13
    at->object_dict = -MANAGED_DICT_OFFSET;
#endif
}

_Static_assert(offsetof(PyVarObject, ob_size) == sizeof(PyObject), "after the header");
_Static_assert(offsetof(PyDictObject, ma_values) == offsetof(PyDictObject, ma_keys) + 8, "next");
_Static_assert(offsetof(PyTypeObject, tp_basicsize) == offsetof(PyTypeObject, tp_name) + 8, "next");
_Static_assert(sizeof(Gil) - offsetof(Gil, last_holder) == PYTHON_GIL_EXTENT, "the lock's end");
_Static_assert(offsetof(PyASCIIObject, hash) == offsetof(PyASCIIObject, length) + 8, "next to it");

static void print_layout(const struct python_layout *layout)
{
    uint32_t fields[sizeof(*layout) / sizeof(uint32_t)];

    memcpy(fields, layout, sizeof(fields));
    for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
        printf("%u ", fields[i]);
    printf("\n");
}

int main(void)
{
    uint64_t published[PYTHON_PUBLISHED_WORDS];
    struct python_process process;
    struct python_layout layout = common_layout();
    PyASCIIObject text = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    uint32_t state;

    add_threads(&layout);
    add_frames(&layout);
    add_attributes(&layout);
    memcpy(&state, &text.state, sizeof(state));
    layout.text_kind_bit = __builtin_ctz(state);
    if (state >> layout.text_kind_bit != (1 | 8 | 16) ||
        fread(published, sizeof(published), 1, stdin) != 1 ||
        python_layout_for(PY_VERSION_HEX, published, &process) < 0)
        return 1;
    print_layout(&layout);
    print_layout(&process.layout);
    return 0;
}

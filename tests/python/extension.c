/* An extension module whose functions share code in the ways that could give one a wrong name. */
#include <Python.h>

#include <unistd.h>

#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif

static PyObject *rest(void)
{
    usleep(20000);
    Py_RETURN_NONE;
}

#define RESTS(name)                                                 \
    APART static PyObject *name(PyObject *self, PyObject *argument) \
    {                                                               \
        (void)self, (void)argument;                                 \
        return rest();                                              \
    }

/* Optimised, this leaves no frame of its own. */
#define JUMPS(name, target)                                         \
    APART static PyObject *name(PyObject *self, PyObject *argument) \
    {                                                               \
        (void)argument;                                             \
        return target(self, NULL);                                  \
    }

RESTS(alone)
RESTS(shared)
RESTS(private_helper)
JUMPS(jumps, private_helper)
RESTS(target)
JUMPS(jumps_to_method, target)
RESTS(callee)
RESTS(also_a_slot)

APART static PyObject *calls_method(PyObject *self, PyObject *argument)
{
    Py_DECREF(callee(self, argument));
    Py_RETURN_NONE;
}

static PyMethodDef thing_methods[] = {
    {"method", shared, METH_NOARGS, NULL},
    {"add", also_a_slot, METH_O, NULL},
    {0},
};

static PyNumberMethods thing_numbers = {.nb_add = also_a_slot};

static PyTypeObject thing = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "extension.Thing",
    .tp_basicsize = sizeof(PyObject),
    .tp_as_number = &thing_numbers,
    .tp_methods = thing_methods,
    .tp_new = PyType_GenericNew,
};

static PyMethodDef methods[] = {
    {"alone", alone, METH_NOARGS, NULL},
    {"shared", shared, METH_NOARGS, NULL},
    {"jumps", jumps, METH_NOARGS, NULL},
    {"target", target, METH_NOARGS, NULL},
    {"jumps_to_method", jumps_to_method, METH_NOARGS, NULL},
    {"callee", callee, METH_NOARGS, NULL},
    {"calls_method", calls_method, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit_extension(void);

PyMODINIT_FUNC PyInit_extension(void)
{
    PyObject *module = PyModule_Create(&definition);

    return module && PyModule_AddType(module, &thing) == 0 ? module : NULL;
}

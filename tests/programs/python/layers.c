/* An extension module whose functions stand between Python frames, or under them. */
#include <Python.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#if __has_attribute(noclone)
#define OWN_FRAME __attribute__((noinline, noclone))
#else
#define OWN_FRAME __attribute__((noinline))
#endif

static char bytes[1 << 20];

static OWN_FRAME PyObject *call_inner(PyObject *callback)
{
    volatile char locals[200] = {0};
    PyObject *result = PyObject_CallObject(callback, NULL);
    return locals[0] ? NULL : result;
}

static OWN_FRAME PyObject *call_outer(PyObject *module, PyObject *callback)
{
    PyObject *volatile result = call_inner(callback);
    return result;
}

static OWN_FRAME void read_many(long fd, long count)
{
    while (count-- && read(fd, bytes, sizeof bytes) > 0)
        continue;
}

static OWN_FRAME PyObject *read_unlocked(PyObject *module, PyObject *arguments)
{
    long fd, count;
    if (!PyArg_ParseTuple(arguments, "ll", &fd, &count))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    read_many(fd, count);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static OWN_FRAME void count_down(long turns)
{
    for (volatile long left = turns; left > 0; left--)
        continue;
}

static OWN_FRAME PyObject *spin_unlocked(PyObject *module, PyObject *turns)
{
    long count = PyLong_AsLong(turns);
    PyThreadState *state = PyEval_SaveThread();
    count_down(count);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static OWN_FRAME PyObject *read_locked(PyObject *module, PyObject *fd)
{
    read_many(PyLong_AsLong(fd), 1);
    Py_RETURN_NONE;
}

/* As a JIT would: through memory without a file, and with nonsense for a frame pointer. */
static OWN_FRAME PyObject *call_generated(PyObject *module, PyObject *callback)
{
#ifdef __aarch64__
    static const unsigned code[] = {
        0xa9bb7bfd,             /* stp x29, x30, [sp, #-80]! */
        0xd2a0011d,             /* mov x29, #0x80000 */
        0xf10007bd, 0x54ffffe1, /* 1: subs x29, x29, #1; b.ne 1b */
        0xd63f0020,             /* blr x1 */
        0xa8c57bfd, 0xd65f03c0, /* ldp x29, x30, [sp], #80; ret */
    };
#else
    static const unsigned char code[] = {
        0x55,                         /* push %rbp */
        0x48, 0x83, 0xec, 0x40,       /* sub $64, %rsp */
        0xbd, 0x00, 0x00, 0x08, 0x00, /* mov $0x80000, %ebp */
        0xff, 0xcd, 0x75, 0xfc,       /* 1: dec %ebp; jnz 1b */
        0xff, 0xd6,                   /* call *%rsi */
        0x48, 0x83, 0xc4, 0x40,       /* add $64, %rsp */
        0x5d, 0xc3,                   /* pop %rbp; ret */
    };
#endif
    static PyObject *(*generated)(PyObject *, PyObject * (*)(PyObject *));
    if (!generated) {
        void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC);
        generated = page;
    }
    PyObject *volatile result = generated(callback, call_inner);
    return result;
}

static PyObject *name_thread(PyObject *module, PyObject *name)
{
    prctl(PR_SET_NAME, PyUnicode_AsUTF8(name));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call_outer", call_outer, METH_O},
    {"call_generated", call_generated, METH_O},
    {"read_unlocked", read_unlocked, METH_VARARGS},
    {"read_locked", read_locked, METH_O},
    {"spin_unlocked", spin_unlocked, METH_O},
    {"name_thread", name_thread, METH_O},
    {0},
};

PyMODINIT_FUNC PyInit_layers(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "layers", NULL, -1, methods};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}

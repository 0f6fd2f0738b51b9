/* Takes the place of Capstone's other architectures, whose tables would add 5 MB to the program. */
#include <capstone/capstone.h>

#define LEAVE_OUT(name)                                                                            \
    cs_err name##_global_init(void *handle)                                                        \
    {                                                                                              \
        return CS_ERR_ARCH;                                                                        \
    }                                                                                              \
    cs_err name##_option(void *handle, cs_opt_type type, size_t value)                             \
    {                                                                                              \
        return CS_ERR_ARCH;                                                                        \
    }

LEAVE_OUT(ARM)
LEAVE_OUT(EVM)
LEAVE_OUT(M680X)
LEAVE_OUT(M68K)
LEAVE_OUT(Mips)
LEAVE_OUT(PPC)
LEAVE_OUT(Sparc)
LEAVE_OUT(SystemZ)
LEAVE_OUT(TMS320C64x)
LEAVE_OUT(X86)
LEAVE_OUT(XCore)

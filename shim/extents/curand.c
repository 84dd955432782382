/* cuRAND's generators. */
#include "shim/extents/table.h"

static struct cg_library library = {{NULL, "libcurand.so.10"}, NULL, NULL};
#define EXPORTS(symbol) CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcurand.so.10")
#define GENERATOR(row, name, element) CG_FUNCTION(row, curandGenerate##name, element, 0, true)

ROW(uniform, (ptr generator, ptr outputPtr, dim num))
{
    WRITE(outputPtr, num);
}
GENERATOR(uniform, , 4);
GENERATOR(uniform, LongLong, 8);
GENERATOR(uniform, Uniform, 4);
GENERATOR(uniform, UniformDouble, 8);

ROW(normal, (ptr generator, ptr outputPtr, dim n, real mean, real stddev))
{
    WRITE(outputPtr, n);
}
GENERATOR(normal, Normal, 4);
GENERATOR(normal, NormalDouble, 8);
GENERATOR(normal, LogNormal, 4);
GENERATOR(normal, LogNormalDouble, 8);

ROW(poisson, (ptr generator, ptr outputPtr, dim n, real lambda))
{
    WRITE(outputPtr, n);
}
GENERATOR(poisson, Poisson, 4);

#include "proof.h"

#include <curand.h>

static curandGenerator_t plain, wide;

int set_up()
{
    return curandCreateGenerator(&plain, CURAND_RNG_PSEUDO_PHILOX4_32_10) ||
           curandCreateGenerator(&wide, CURAND_RNG_QUASI_SOBOL64);
}

void cases()
{
    const Buffer output = data("outputPtr", 10);
    PROVE(curandGenerate, plain, output, 10);
    PROVE(curandGenerateLongLong, wide, output, 10);
    PROVE(curandGenerateUniform, plain, output, 10);
    PROVE(curandGenerateUniformDouble, plain, output, 10);
    PROVE(curandGenerateNormal, plain, output, 10, 1, 2);
    PROVE(curandGenerateNormalDouble, plain, output, 10, 1, 2);
    PROVE(curandGenerateLogNormal, plain, output, 10, 1, 2);
    PROVE(curandGenerateLogNormalDouble, plain, output, 10, 1, 2);
    PROVE(curandGeneratePoisson, plain, output, 10, 4);
}

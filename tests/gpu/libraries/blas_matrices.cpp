// cuBLAS level 3, its extensions, and cuBLASLt.
#include "blas.h"

#include <cublasLt.h>

#define A(rows, columns, ...) data("A", mat(rows, columns, lda), ##__VA_ARGS__)
#define B(rows, columns, ...) data("B", mat(rows, columns, ldb), ##__VA_ARGS__)
#define C(rows, columns, ...) data("C", mat(rows, columns, ldc), ##__VA_ARGS__)
#define ARRAY(name, rows, columns, leading, ...) each(data(name, mat(rows, columns, leading), ##__VA_ARGS__), batch)
#define SQUARES(name) each(dominant(data(name, mat(n, n, lda)), lda), batch)

constexpr auto LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT;
static cublasLtHandle_t light;

int set_up()
{
    return cublasCreate(&handle) || cublasLtCreate(&light);
}

static void products()
{
#define GEMM N, T, m, n, k, one, A(m, k), lda, B(n, k), ldb, one, C(m, n), ldc
    SDCZ(BOTH, gemm_v2, GEMM), CZ(BOTH, gemm3m, GEMM), BOTH(Hgemm, GEMM);
    NARROW(Sgemm_v2, T, N, m, n, k, one, A(k, m), lda, B(k, n), ldb, one, C(m, n), ldc);
#define GEMM_EX(size, type, result_size, result_type) \
    N, N, m, n, k, one, A(m, k, size), type, lda, B(k, n, size), type, ldb, one, C(m, n, result_size), result_type, ldc
    BOTH(SgemmEx, GEMM_EX(2, F16, 4, F32)), BOTH(CgemmEx, GEMM_EX(8, C32, 8, C32)),
        BOTH(Cgemm3mEx, GEMM_EX(8, C32, 8, C32));
    BOTH(GemmEx, GEMM_EX(2, F16, 4, F32), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
#define STRIDES                                                                          \
    N, N, m, n, k, one, data("A", 200 + mat(m, k, lda)), lda, 100, B(k, n), ldb, 0, one, \
        data("C", 160 + mat(m, n, ldc)), ldc, 80, batch
    SDCZ(BOTH, gemmStridedBatched, STRIDES), BOTH(Cgemm3mStridedBatched, STRIDES), BOTH(HgemmStridedBatched, STRIDES);
    BOTH(GemmStridedBatchedEx, N, N, m, n, k, one, A(m, k, 2), F16, lda, 0, data("B", 200 + mat(k, n, ldb), 2), F16,
         ldb, 100, one, data("C", 160 + mat(m, n, ldc), 4), F32, ldc, 80, batch, CUBLAS_COMPUTE_32F,
         CUBLAS_GEMM_DEFAULT);
#define ARRAYS                                                                                 \
    N, N, m, n, k, one, ARRAY("Aarray", m, k, lda), lda, ARRAY("Barray", k, n, ldb), ldb, one, \
        ARRAY("Carray", m, n, ldc), ldc, batch
    SDCZ(BOTH, gemmBatched, ARRAYS), BOTH(Cgemm3mBatched, ARRAYS), BOTH(HgemmBatched, ARRAYS);
    BOTH(GemmBatchedEx, N, N, m, n, k, one, ARRAY("Aarray", m, k, lda, 2), F16, lda, ARRAY("Barray", k, n, ldb, 2), F16,
         ldb, one, ARRAY("Carray", m, n, ldc, 4), F32, ldc, batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// One product of m by n, and then two smaller ones. The array's last matrix is the one that is made short.
static const void *groups_of(const char *name, size_t large, size_t small, size_t element)
{
    return pointers_to({data(name, large, element), data(name, small, element), data(name, small, element)});
}

template <class Size, class Element, class Function> static int grouped(Function function)
{
    const cublasOperation_t lefts[] = {N, T}, rights[] = {T, N};
    const Size ms[] = {m, m - 1}, ns[] = {n, n - 2}, ks[] = {k, k - 1}, sizes[] = {1, 2};
    const Size ldas[] = {lda, lda - 1}, ldbs[] = {ldb, ldb - 1}, ldcs[] = {ldc, ldc - 1};
    const Element ones[] = {1, 1};
    auto a = (Element **)groups_of("Aarray", mat(m, k, lda), mat(k - 1, m - 1, lda - 1), sizeof(Element));
    auto b = (Element **)groups_of("Barray", mat(n, k, ldb), mat(k - 1, n - 2, ldb - 1), sizeof(Element));
    auto c = (Element **)groups_of("Carray", mat(m, n, ldc), mat(m - 1, n - 2, ldc - 1), sizeof(Element));
    if constexpr (std::is_invocable_v<Function, cublasHandle_t, decltype(+lefts), decltype(+lefts), Size *, Size *,
                                      Size *, Element *, Element **, Size *, Element **, Size *, Element *, Element **,
                                      Size *, Size, Size *>)
        return function(handle, lefts, rights, ms, ns, ks, ones, a, ldas, b, ldbs, ones, c, ldcs, 2, sizes);
    else
        return function(handle, lefts, rights, ms, ns, ks, ones, (void **)a, F32, ldas, (void **)b, F32, ldbs, ones,
                        (void **)c, F32, ldcs, 2, sizes, CUBLAS_COMPUTE_32F);
}

static void grouped_products()
{
#define GROUPED(name, element)                                \
    prove(#name, [] { return grouped<int, element>(name); }), \
        prove(#name "_64", [] { return grouped<int64_t, element>(name##_64); })
    GROUPED(cublasSgemmGroupedBatched, float);
    GROUPED(cublasDgemmGroupedBatched, double);
    GROUPED(cublasGemmGroupedBatchedEx, float);
}

static void structured_products()
{
    SDCZ(BOTH, syrk_v2, UPPER, N, n, k, one, A(n, k), lda, one, C(n, n), ldc);
    CZ(BOTH, herk_v2, LOWER, CUBLAS_OP_C, n, k, one, A(k, n), lda, one, C(n, n), ldc);
#define RANK_K_EX UPPER, N, n, k, one, A(n, k, 8), C32, lda, one, C(n, n, 8), C32, ldc
    BOTH(CsyrkEx, RANK_K_EX), BOTH(Csyrk3mEx, RANK_K_EX), BOTH(CherkEx, RANK_K_EX), BOTH(Cherk3mEx, RANK_K_EX);
#define RANK_2K LOWER, N, n, k, one, A(n, k), lda, B(n, k), ldb, one, C(n, n), ldc
    SDCZ(BOTH, syr2k_v2, RANK_2K), CZ(BOTH, her2k_v2, RANK_2K), SDCZ(BOTH, syrkx, RANK_2K), CZ(BOTH, herkx, RANK_2K);
    SDCZ(BOTH, symm_v2, LEFT, UPPER, m, n, one, A(m, m), lda, B(m, n), ldb, one, C(m, n), ldc);
    CZ(BOTH, hemm_v2, RIGHT, LOWER, m, n, one, A(n, n), lda, B(m, n), ldb, one, C(m, n), ldc);
    SDCZ(BOTH, trsm_v2, RIGHT, UPPER, N, PLAIN, m, n, one, A(n, n), lda, B(m, n), ldb);
    SDCZ(BOTH, trsmBatched, LEFT, LOWER, N, PLAIN, m, n, one, ARRAY("A", m, m, lda), lda, ARRAY("B", m, n, ldb), ldb,
         batch);
    SDCZ(BOTH, trmm_v2, LEFT, UPPER, N, PLAIN, m, n, one, A(m, m), lda, B(m, n), ldb, C(m, n), ldc);
    SDCZ(BOTH, geam, N, T, m, n, one, A(m, n), lda, one, B(n, m), ldb, C(m, n), ldc);
    SDCZ(BOTH, dgmm, RIGHT, m, n, A(m, n), lda, data("x", vec(n, incx)), incx, C(m, n), ldc);
    SDCZ(NARROW, tpttr, UPPER, n, data("AP", n * (n + 1) / 2), A(n, n), lda);
    SDCZ(NARROW, trttp, LOWER, n, A(n, n), lda, data("AP", n * (n + 1) / 2));
}

static void factorisations()
{
    std::vector<int64_t> pivots;
    for (int index = 0; index < n * batch; index++)
        pivots.push_back(index % n + 1);
    SDCZ(NARROW, getrfBatched, n, SQUARES("A"), lda, data("P", n * batch), data("info", batch), batch);
    SDCZ(NARROW, getriBatched, n, SQUARES("A"), lda, indices("P", pivots), ARRAY("C", n, n, ldc), ldc,
         data("info", batch), batch);
    SDCZ(NARROW, getrsBatched, N, n, k, SQUARES("Aarray"), lda, indices("devIpiv", pivots), ARRAY("Barray", n, k, ldb),
         ldb, result, batch);
    SDCZ(NARROW, matinvBatched, n, SQUARES("A"), lda, ARRAY("Ainv", n, n, ldc), ldc, data("info", batch), batch);
    SDCZ(NARROW, geqrfBatched, n, m, ARRAY("Aarray", n, m, lda), lda, each(data("TauArray", m), batch), result, batch);
    SDCZ(NARROW, gelsBatched, N, n, m, k, ARRAY("Aarray", n, m, lda), lda, ARRAY("Carray", n, k, ldc), ldc, result,
         data("devInfoArray", batch), batch);
}

template <class Value> static void set(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t name, Value value)
{
    cublasLtMatmulDescSetAttribute(matmul, name, &value, sizeof value);
}

static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int leading, int count, int64_t stride)
{
    cublasLtMatrixLayout_t made = nullptr;
    cublasLtMatrixLayoutCreate(&made, type, rows, columns, leading);
    cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count);
    cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
    return made;
}

// D is 32 by 48. Inputs of 8 bits have scales, and the others a bias.
static int light_product(cudaDataType type, size_t size, int count)
{
    constexpr size_t room = 1 << 20, stride = 8192;
    cublasLtMatmulDesc_t matmul;
    TRY(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, F32));
    set(matmul, CUBLASLT_MATMUL_DESC_TRANSA, T);
    if (size == 1) {
        set<void *>(matmul, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, data("A_scale", 1, 4));
        set<void *>(matmul, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, data("B_scale", 1, 4));
    } else {
        set(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
        set<void *>(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, data("bias", 32, size));
    }
    size_t rest = (count - 1) * stride, result_size = size == 1 ? 4 : size;
    auto output = layout(size == 1 ? F32 : type, 32, 48, 64, count, stride);
    return cublasLtMatmul(light, matmul, one, data("A", rest + mat(16, 32, 48), size),
                          layout(type, 16, 32, 48, count, stride), data("B", rest + mat(16, 48, 32), size),
                          layout(type, 16, 48, 32, count, stride), one, data("C", rest + mat(32, 48, 64), result_size),
                          output, data("D", rest + mat(32, 48, 64), result_size), output, nullptr,
                          scratch("workspace", room, 1), room, nullptr);
}

// D is 32 by 48 halves. A mask has one bit for each element, in columns of 128.
static int light_epilogue(cublasLtEpilogue_t epilogue, size_t bias_length, size_t auxiliary_element)
{
    constexpr size_t room = 1 << 20;
    cublasLtMatmulDesc_t matmul;
    TRY(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, F32));
    set(matmul, CUBLASLT_MATMUL_DESC_TRANSB, T);
    set(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (bias_length)
        set<void *>(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, data("bias", bias_length, 2));
    if (auxiliary_element) {
        size_t count = auxiliary_element == 1 ? mat(32, 48, 128) / 8 : mat(32, 48, 128);
        set<int64_t>(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 128);
        set<void *>(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, data("epilogue_aux", count, auxiliary_element));
    }
    const float zero = 0;
    auto output = layout(F16, 32, 48, 64, 1, 0);
    void *d = data("D", mat(32, 48, 64), 2);
    return cublasLtMatmul(light, matmul, one, data("A", mat(32, 16, 48), 2), layout(F16, 32, 16, 48, 1, 0),
                          data("B", mat(48, 16, 64), 2), layout(F16, 48, 16, 64, 1, 0), &zero, d, output, d, output,
                          nullptr, scratch("workspace", room, 1), room, nullptr);
}

#define EPILOGUE(name, ...) \
    prove("cublasLtMatmul " #name, [] { return light_epilogue(CUBLASLT_EPILOGUE_##name, __VA_ARGS__); })

void cases()
{
    alignment = 16;
    prove("cublasLtMatmul", [] { return light_product(F32, 4, 1); });
    prove("cublasLtMatmul batched", [] { return light_product(F16, 2, batch); });
    prove("cublasLtMatmul scaled", [] { return light_product(CUDA_R_8F_E4M3, 1, 1); });
    EPILOGUE(RELU_AUX_BIAS, 32, 1), EPILOGUE(DRELU, 0, 1), EPILOGUE(DRELU_BGRAD, 32, 1);
    EPILOGUE(GELU_AUX, 0, 2), EPILOGUE(DGELU_BGRAD, 32, 2), EPILOGUE(BGRADA, 32, 0), EPILOGUE(BGRADB, 48, 0);
    prove("cublasSetWorkspace_v2", [] {
        TRY(cublasSetWorkspace(handle, scratch("workspace", 1 << 20, 1), 1 << 20));
        return (int)cublasSetStream(handle, nullptr); // which gives the handle its own workspace back
    });
    alignment = 1;
    products();
    grouped_products();
    structured_products();
    factorisations();
}

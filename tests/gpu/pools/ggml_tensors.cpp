/* Usage: ggml_tensors ROW. Takes that row from a table of 64 rows with one element each, and computes with it. */
#include <ggml-alloc.h>
#include <ggml-cuda.h>

#include <cstdlib>

enum { ROWS = 64 };

int main(int, char **argv)
{
    ggml_backend_t backend = ggml_backend_cuda_init(0);
    ggml_context *model = ggml_init({1 << 20, nullptr, true}), *work = ggml_init({1 << 20, nullptr, true});
    ggml_tensor *table = ggml_set_name(ggml_new_tensor_2d(model, GGML_TYPE_F32, 1, ROWS), "embeddings");
    ggml_tensor *row = ggml_new_tensor_1d(model, GGML_TYPE_I32, 1);
    ggml_new_tensor_2d(model, GGML_TYPE_Q4_0, 32, 3); /* ggml clears the padding after it */
    ggml_backend_buffer_t weights = ggml_backend_alloc_ctx_tensors(model, backend); // ALLOCATED
    ggml_backend_buffer_clear(weights, 0);
    float values[ROWS], result = 0;
    for (int i = 0; i < ROWS; i++)
        values[i] = i;
    int wanted = std::atoi(argv[1]);
    ggml_backend_tensor_set(table, values, 0, sizeof values);
    ggml_backend_tensor_set(row, &wanted, 0, sizeof wanted);

    ggml_tensor *doubled = ggml_scale(work, ggml_view_2d(work, table, 1, ROWS / 2, 4, 4 * ROWS / 2), 2);
    ggml_tensor *taken = ggml_scale(work, ggml_get_rows(work, table, row), 3);
    ggml_cgraph *graph = ggml_new_graph(work);
    ggml_build_forward_expand(graph, ggml_scale(work, doubled, 2));
    ggml_build_forward_expand(graph, taken);
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
    ggml_gallocr_alloc_graph(allocator, graph);
    ggml_backend_graph_compute(backend, graph);
    ggml_backend_tensor_get(taken, &result, 0, sizeof result);

    ggml_gallocr_free(allocator);
    ggml_backend_buffer_free(weights);
    ggml_backend_free(backend);
    return wanted >= ROWS || result == 3 * wanted ? 0 : 4;
}

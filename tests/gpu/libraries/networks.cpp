// Both of cuDNN's interfaces.
#include "proof.h"

#include <cuda.h>
#include <cudnn.h>

static cudnnHandle_t handle;
constexpr auto FLOAT = CUDNN_DATA_FLOAT;
constexpr size_t room = 8 << 20;
// Images of 2 x 4 x 6 x 6 become 2 x 8 x 4 x 4, by filters of 8 x 4 x 3 x 3.
constexpr size_t inputs = 288, outputs = 256, weights = 288;

#define FLOATS(name, count) data(name, count, 4)
#define SPACE(name) scratch(name, room, 1)

int set_up()
{
    return cudnnCreate(&handle);
}

static cudnnTensorDescriptor_t tensor(std::vector<int> sizes)
{
    std::vector<int> strides(sizes.size(), 1);
    for (size_t axis = sizes.size() - 1; axis; axis--)
        strides[axis - 1] = strides[axis] * sizes[axis];
    cudnnTensorDescriptor_t made = nullptr;
    cudnnCreateTensorDescriptor(&made);
    cudnnSetTensorNdDescriptor(made, FLOAT, (int)sizes.size(), sizes.data(), strides.data());
    return made;
}

static void images()
{
    auto x = tensor({2, 4, 6, 6}), y = tensor({2, 8, 4, 4}), channels = tensor({1, 4, 1, 1}),
         sampled = tensor({2, 4, 4, 4});
    constexpr auto SPATIAL = CUDNN_BATCHNORM_SPATIAL;
    constexpr auto PLAIN = CUDNN_BATCHNORM_OPS_BN;
    PROVE(cudnnBatchNormalizationForwardInference, handle, SPATIAL, one, one, x, FLOATS("x", inputs), x,
          FLOATS("y", inputs), channels, FLOATS("bnScale", 4), FLOATS("bnBias", 4), FLOATS("estimatedMean", 4),
          FLOATS("estimatedVariance", 4), 1e-3);
    PROVE(cudnnBatchNormalizationForwardTrainingEx, handle, SPATIAL, PLAIN, one, one, x, FLOATS("xData", inputs),
          nullptr, nullptr, x, FLOATS("yData", inputs), channels, FLOATS("bnScale", 4), FLOATS("bnBias", 4), 0.5,
          FLOATS("resultRunningMean", 4), FLOATS("resultRunningVariance", 4), 1e-3, FLOATS("resultSaveMean", 4),
          FLOATS("resultSaveInvVariance", 4), nullptr, SPACE("workspace"), room, SPACE("reserveSpace"), room);
    PROVE(cudnnBatchNormalizationBackwardEx, handle, SPATIAL, PLAIN, one, one, one, one, x, FLOATS("xData", inputs),
          nullptr, nullptr, x, FLOATS("dyData", inputs), nullptr, nullptr, x, FLOATS("dxData", inputs), channels,
          FLOATS("bnScaleData", 4), nullptr, FLOATS("dBnScaleData", 4), FLOATS("dBnBiasData", 4), 1e-3,
          FLOATS("savedMean", 4), FLOATS("savedInvVariance", 4), nullptr, SPACE("workSpace"), room,
          SPACE("reserveSpace"), room);

    cudnnFilterDescriptor_t filter = nullptr;
    cudnnConvolutionDescriptor_t convolution = nullptr;
    cudnnCreateFilterDescriptor(&filter);
    cudnnSetFilter4dDescriptor(filter, FLOAT, CUDNN_TENSOR_NCHW, 8, 4, 3, 3);
    cudnnCreateConvolutionDescriptor(&convolution);
    cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, FLOAT);
    PROVE(cudnnConvolutionForward, handle, one, x, FLOATS("x", inputs), filter, FLOATS("w", weights), convolution,
          CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, SPACE("workSpace"), room, one, y, FLOATS("y", outputs));
    cudnnActivationDescriptor_t activation = nullptr;
    cudnnCreateActivationDescriptor(&activation);
    cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0);
    PROVE(cudnnConvolutionBiasActivationForward, handle, one, x, FLOATS("x", inputs), filter, FLOATS("w", weights),
          convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, SPACE("workSpace"), room, one, y,
          FLOATS("z", outputs), tensor({1, 8, 1, 1}), FLOATS("bias", 8), activation, y, FLOATS("y", outputs));
    PROVE(cudnnConvolutionBackwardData, handle, one, filter, FLOATS("w", weights), y, FLOATS("dy", outputs),
          convolution, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, SPACE("workSpace"), room, one, x, FLOATS("dx", inputs));
    PROVE(cudnnConvolutionBackwardFilter, handle, one, x, FLOATS("x", inputs), y, FLOATS("dy", outputs), convolution,
          CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, SPACE("workSpace"), room, one, filter, FLOATS("dw", weights));

    cudnnSpatialTransformerDescriptor_t sampler = nullptr;
    const int sizes[] = {2, 4, 4, 4};
    cudnnCreateSpatialTransformerDescriptor(&sampler);
    cudnnSetSpatialTransformerNdDescriptor(sampler, CUDNN_SAMPLER_BILINEAR, FLOAT, 4, sizes);
    PROVE(cudnnSpatialTfSamplerForward, handle, sampler, one, x, FLOATS("x", inputs), FLOATS("grid", 64), one, sampled,
          FLOATS("y", 128));
    PROVE(cudnnSpatialTfSamplerBackward, handle, sampler, one, x, FLOATS("x", inputs), one, x, FLOATS("dx", inputs),
          one, sampled, FLOATS("dy", 128), FLOATS("grid", 64), one, FLOATS("dgrid", 64));
}

static const int *on_device(const std::vector<int> &values, size_t place)
{
    CUdeviceptr address = (CUdeviceptr)spare_memory() + 256 * place;
    cuMemcpyHtoD(address, values.data(), values.size() * sizeof(int));
    return (const int *)address;
}

static void sequences()
{
    // Two sequences, of three steps and two, go from 4 features to 8.
    const std::vector<int> lengths = {3, 2}, labels = {1, 2}, label_lengths = {1, 1}, steps = {3, 3};
    auto probabilities = tensor({3, 2, 4}), state = tensor({1, 2, 8});
    cudnnCTCLossDescriptor_t loss = nullptr;
    cudnnCreateCTCLossDescriptor(&loss);
    cudnnSetCTCLossDescriptor_v8(loss, FLOAT, CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_PROPAGATE_NAN, 255);
    constexpr auto ALGORITHM = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
    PROVE(cudnnCTCLoss, handle, probabilities, FLOATS("probs", 24), labels.data(), label_lengths.data(), steps.data(),
          FLOATS("costs", 2), probabilities, FLOATS("gradients", 24), ALGORITHM, loss, SPACE("workspace"), room);
    PROVE(cudnnCTCLoss_v8, handle, ALGORITHM, loss, probabilities, FLOATS("probs", 24), on_device(labels, 1),
          on_device(label_lengths, 2), on_device(steps, 3), FLOATS("costs", 2), probabilities, FLOATS("gradients", 24),
          room, SPACE("workspace"));

    cudnnRNNDescriptor_t network = nullptr;
    cudnnRNNDataDescriptor_t x = nullptr, y = nullptr;
    cudnnCreateRNNDescriptor(&network);
    cudnnSetRNNDescriptor_v8(network, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL,
                             CUDNN_LINEAR_INPUT, FLOAT, FLOAT, CUDNN_DEFAULT_MATH, 4, 8, 8, 1, nullptr,
                             CUDNN_RNN_PADDED_IO_DISABLED);
    cudnnCreateRNNDataDescriptor(&x);
    cudnnCreateRNNDataDescriptor(&y);
    cudnnSetRNNDataDescriptor(x, FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, 3, 2, 4, lengths.data(), nullptr);
    cudnnSetRNNDataDescriptor(y, FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, 3, 2, 8, lengths.data(), nullptr);
    size_t size = 1792;
    cudnnGetRNNWeightSpaceSize(handle, network, &size);
    // Even this small network may need more than `room`.
    size_t work = room, reserve = room;
    cudnnGetRNNTempSpaceSizes(handle, network, CUDNN_FWD_MODE_TRAINING, x, &work, &reserve);
    const int *known = nullptr; // cuDNN 9 takes the lengths from the descriptors alone
#define STATE(name) FLOATS(name, 16)
#define SPACES(weights) \
    size, FLOATS(weights, size / 4), work, scratch("workSpace", work, 1), reserve, scratch("reserveSpace", reserve, 1)
    PROVE(cudnnRNNForward, handle, network, CUDNN_FWD_MODE_TRAINING, known, x, FLOATS("x", 20), y, FLOATS("y", 40),
          state, STATE("hx"), STATE("hy"), state, STATE("cx"), STATE("cy"), SPACES("weightSpace"));
    PROVE(cudnnRNNBackwardData_v8, handle, network, known, y, FLOATS("y", 40), FLOATS("dy", 40), x, FLOATS("dx", 20),
          state, STATE("hx"), STATE("dhy"), STATE("dhx"), state, STATE("cx"), STATE("dcy"), STATE("dcx"),
          SPACES("weightSpace"));
    PROVE(cudnnRNNBackwardWeights_v8, handle, network, CUDNN_WGRAD_MODE_ADD, known, x, FLOATS("x", 20), state,
          STATE("hx"), y, FLOATS("y", 40), SPACES("dweightSpace"));
}

struct Descriptor {
    cudnnBackendDescriptor_t handle = nullptr;
    explicit Descriptor(cudnnBackendDescriptorType_t type)
    {
        cudnnBackendCreateDescriptor(type, &handle);
    }
    template <class Value>
    Descriptor &set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::vector<Value> values)
    {
        cudnnBackendSetAttribute(handle, name, type, (int64_t)values.size(), values.data());
        return *this;
    }
    Descriptor &numbers(cudnnBackendAttributeName_t name, std::vector<int64_t> values)
    {
        return set(name, CUDNN_TYPE_INT64, values);
    }
    Descriptor &part(cudnnBackendAttributeName_t name, const Descriptor &other)
    {
        return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{other.handle});
    }
    Descriptor &finished()
    {
        cudnnBackendFinalize(handle);
        return *this;
    }
};

static Descriptor graph_tensor(int64_t id, std::vector<int64_t> sizes)
{
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{FLOAT})
        .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .numbers(CUDNN_ATTR_TENSOR_STRIDES, {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1})
        .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
        .finished();
}

// Takes the first configuration that the heuristics offer and that makes a plan, as PyTorch does.
static Descriptor plan_for(const Descriptor &operation)
{
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR), heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
        .part(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
        .finished();
    heuristics.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_FALLBACK})
        .finished();
    std::vector<cudnnBackendDescriptor_t> offers(8);
    for (auto &offer : offers)
        offer = Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle;
    int64_t count = 1;
    cudnnBackendGetAttribute(heuristics.handle, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 8, &count,
                             offers.data());
    cudnnBackendDestroyDescriptor(heuristics.handle);
    for (int64_t index = 0;; index++) {
        Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
            .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{offers[index]});
        if (!cudnnBackendFinalize(plan.handle) || index + 1 >= count || index == 7)
            return plan;
    }
}

struct Role {
    cudnnBackendAttributeName_t attribute;
    const char *name;
};

static void convolution(const char *name, cudnnBackendDescriptorType_t type, cudnnBackendAttributeName_t alpha,
                        cudnnBackendAttributeName_t beta, cudnnBackendAttributeName_t settings, Role x, Role w, Role y)
{
    Descriptor shape(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR), operation(type);
    shape.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{FLOAT})
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, std::vector{CUDNN_CROSS_CORRELATION})
        .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
        .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {0, 0})
        .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {0, 0})
        .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
        .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1})
        .finished();
    operation.part(x.attribute, graph_tensor('x', {2, 4, 6, 6}))
        .part(w.attribute, graph_tensor('w', {8, 4, 3, 3}))
        .part(y.attribute, graph_tensor('y', {2, 8, 4, 4}))
        .part(settings, shape)
        .set(alpha, CUDNN_TYPE_FLOAT, std::vector{1.0F})
        .set(beta, CUDNN_TYPE_FLOAT, std::vector{0.0F})
        .finished();
    Descriptor plan = plan_for(operation);
    int64_t size = 1024, count;
    cudnnBackendGetAttribute(plan.handle, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &size);
    prove(name, [&] {
        Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
        pack.numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {'y', 'x', 'w'})
            .set<void *>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                         {FLOATS(y.name, outputs), FLOATS(x.name, inputs), FLOATS(w.name, weights)})
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
                 std::vector<void *>(1, scratch("workspace", size, 1)))
            .finished();
        return (int)cudnnBackendExecute(handle, plan.handle, pack.handle);
    });
}

#define ROLE(kind, tensor)                                                                   \
    Role                                                                                     \
    {                                                                                        \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##tensor, "CONVOLUTION_" #kind "_" #tensor \
    }
#define CONVOLUTION(type, kind, x, w, y)                                                                  \
    convolution("cudnnBackendExecute " #kind, CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR,    \
                ROLE(kind, ALPHA).attribute, ROLE(kind, BETA).attribute, ROLE(kind, CONV_DESC).attribute, \
                ROLE(kind, x), ROLE(kind, w), ROLE(kind, y))

void cases()
{
    alignment = 16;
    CONVOLUTION(FORWARD, FORWARD, X, W, Y);
    CONVOLUTION(BACKWARD_DATA, BWD_DATA, DX, W, DY);
    CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
    images();
    sequences();
}

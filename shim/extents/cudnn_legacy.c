/* The calls of cuDNN's older interface that PyTorch makes. The library's getters read their descriptors for us. */
#include "shim/extents/cudnn.h"

#include <stdlib.h>

/* One with no axes is in doubt. With 8-bit types, a descriptor may be vectorised without its getter saying so. */
static struct tensor read_tensor(struct cg_call *call, ptr descriptor)
{
    struct tensor tensor = {0};
    int dimensions[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    if (!CG_ASK(call, cudnnGetTensorNdDescriptor, descriptor, CUDNN_DIM_MAX, &tensor.type, &tensor.rank, dimensions,
                strides) ||
        tensor.rank > CUDNN_DIM_MAX || element_size(tensor.type) < 2)
        return (struct tensor){0};
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.dimensions[axis] = dimensions[axis];
        tensor.strides[axis] = strides[axis];
    }
    return tensor;
}

static void touch(struct cg_call *call, struct cg_operand operand, const struct tensor *tensor)
{
    describe_tensor(cg_call_judge(call, operand, tensor_bytes(tensor)), tensor);
}

static void touch_described(struct cg_call *call, struct cg_operand operand, ptr descriptor)
{
    struct tensor tensor = read_tensor(call, descriptor);
    touch(call, operand, &tensor);
}

static void touch_filter(struct cg_call *call, struct cg_operand operand, ptr descriptor)
{
    int type, format, rank, dimensions[CUDNN_DIM_MAX];
    ONLY_IF(CG_ASK(call, cudnnGetFilterNdDescriptor, descriptor, CUDNN_DIM_MAX, &type, &format, &rank, dimensions) &&
            rank <= CUDNN_DIM_MAX && element_size(type) > 1);
    int64_t elements = 1;
    for (int axis = 0; axis < rank; axis++)
        elements = cg_times(elements, dimensions[axis]);
    DESCRIBED(operand, cg_times(elements, element_size(type)), "a filter of %" PRId64 " elements", elements);
}

/* The vectors in a batch of sequences. Packed ones have no padding. */
static int64_t sequence_bytes(struct cg_call *call, ptr descriptor)
{
    int type, layout, longest, batch, width;
    double padding; /* the getter insists on a place for it */
#define GET_SEQUENCES(room, lengths)                                                                             \
    CG_ASK(call, cudnnGetRNNDataDescriptor, descriptor, &type, &layout, &longest, &batch, &width, room, lengths, \
           &padding)
    if (!GET_SEQUENCES(0, NULL) || batch <= 0)
        return CG_DOUBT;
    int64_t steps = cg_times(longest, batch);
    if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
        int *lengths = calloc((size_t)batch, sizeof *lengths);
        steps = lengths && GET_SEQUENCES(batch, lengths) ? 0 : CG_DOUBT;
        for (int index = 0; steps >= 0 && index < batch; index++)
            steps = cg_plus(steps, lengths[index]);
        free(lengths);
    }
    return cg_times(cg_times(steps, width), element_size(type));
}

/* Scaling factors are floats, but for tensors of doubles. */
static bool is_nonzero(ptr alpha, const struct tensor *tensor)
{
    return tensor->rank && cg_is_nonzero(alpha, tensor->type == CUDNN_DATA_DOUBLE ? 8 : 4);
}

#define AS(pointer, access) OPERAND(#pointer, pointer, CG_ACCESS_##access)
#define TENSOR(pointer, access, descriptor) touch_described(call, AS(pointer, access), descriptor)
#define SHAPED(pointer, access, tensor) touch(call, AS(pointer, access), &tensor)
#define FILTER(pointer, access, descriptor) touch_filter(call, AS(pointer, access), descriptor)
#define SEQUENCES(pointer, access, descriptor) \
    DESCRIBED(AS(pointer, access), sequence_bytes(call, descriptor), "the sequences in " #descriptor)
#define SPACE(pointer, access, size) (pointer ? TOUCH(AS(pointer, access), 1, size) : (void)0)
/* Declares `shape`, and checks the operand that has its shape, unless alpha may be zero. */
#define SCALED_INPUT(alpha, pointer, shape, descriptor)  \
    struct tensor shape = read_tensor(call, descriptor); \
    ONLY_IF(is_nonzero(alpha, &shape));                  \
    SHAPED(pointer, READ, shape)

ROW(normalise,
    (ptr handle, int mode, ptr alpha, ptr beta, ptr xDesc, ptr x, ptr yDesc, ptr y, ptr bnScaleBiasMeanVarDesc,
     ptr bnScale, ptr bnBias, ptr estimatedMean, ptr estimatedVariance, real epsilon))
{
    SCALED_INPUT(alpha, x, input, xDesc);
    TENSOR(y, WRITE, yDesc);
    struct tensor channels = read_tensor(call, bnScaleBiasMeanVarDesc);
    SHAPED(bnScale, READ, channels);
    SHAPED(bnBias, READ, channels);
    SHAPED(estimatedMean, READ, channels);
    SHAPED(estimatedVariance, READ, channels);
}
FUNCTION(normalise, cudnnBatchNormalizationForwardInference);

ROW(train,
    (ptr handle, int mode, int bnOps, ptr alpha, ptr beta, ptr xDesc, ptr xData, ptr zDesc, ptr zData, ptr yDesc,
     ptr yData, ptr bnScaleBiasMeanVarDesc, ptr bnScale, ptr bnBias, real exponentialAverageFactor,
     ptr resultRunningMean, ptr resultRunningVariance, real epsilon, ptr resultSaveMean, ptr resultSaveInvVariance,
     ptr activationDesc, ptr workspace, wide workSpaceSizeInBytes, ptr reserveSpace, wide reserveSpaceSizeInBytes))
{
    SCALED_INPUT(alpha, xData, input, xDesc);
    TENSOR(yData, WRITE, yDesc);
    struct tensor channels = read_tensor(call, bnScaleBiasMeanVarDesc);
    SHAPED(bnScale, READ, channels);
    SHAPED(bnBias, READ, channels);
    OPTIONAL(SHAPED, resultRunningMean, WRITE, channels);
    OPTIONAL(SHAPED, resultRunningVariance, WRITE, channels);
    OPTIONAL(SHAPED, resultSaveMean, WRITE, channels);
    OPTIONAL(SHAPED, resultSaveInvVariance, WRITE, channels);
    SPACE(workspace, WRITE, workSpaceSizeInBytes);
    SPACE(reserveSpace, WRITE, reserveSpaceSizeInBytes);
    ONLY_IF(bnOps == CUDNN_BATCHNORM_OPS_BN);
}
FUNCTION(train, cudnnBatchNormalizationForwardTrainingEx);

ROW(train_backward,
    (ptr handle, int mode, int bnOps, ptr alphaDataDiff, ptr betaDataDiff, ptr alphaParamDiff, ptr betaParamDiff,
     ptr xDesc, ptr xData, ptr yDesc, ptr yData, ptr dyDesc, ptr dyData, ptr dzDesc, ptr dzData, ptr dxDesc, ptr dxData,
     ptr dBnScaleBiasDesc, ptr bnScaleData, ptr bnBiasData, ptr dBnScaleData, ptr dBnBiasData, real epsilon,
     ptr savedMean, ptr savedInvVariance, ptr activationDesc, ptr workSpace, wide workSpaceSizeInBytes,
     ptr reserveSpace, wide reserveSpaceSizeInBytes))
{
    SCALED_INPUT(alphaDataDiff, xData, input, xDesc);
    TENSOR(dyData, READ, dyDesc);
    TENSOR(dxData, WRITE, dxDesc);
    struct tensor channels = read_tensor(call, dBnScaleBiasDesc);
    SHAPED(bnScaleData, READ, channels);
    SHAPED(dBnScaleData, WRITE, channels);
    SHAPED(dBnBiasData, WRITE, channels);
    OPTIONAL(SHAPED, savedMean, READ, channels);
    OPTIONAL(SHAPED, savedInvVariance, READ, channels);
    SPACE(workSpace, WRITE, workSpaceSizeInBytes);
    SPACE(reserveSpace, READ, reserveSpaceSizeInBytes);
    ONLY_IF(bnOps == CUDNN_BATCHNORM_OPS_BN);
}
FUNCTION(train_backward, cudnnBatchNormalizationBackwardEx);

ROW(convolve, (ptr handle, ptr alpha, ptr xDesc, ptr x, ptr wDesc, ptr w, ptr convDesc, int algo, ptr workSpace,
               wide workSpaceSizeInBytes, ptr beta, ptr yDesc, ptr y))
{
    SCALED_INPUT(alpha, x, input, xDesc);
    FILTER(w, READ, wDesc);
    TENSOR(y, WRITE, yDesc);
    SPACE(workSpace, WRITE, workSpaceSizeInBytes);
}
FUNCTION(convolve, cudnnConvolutionForward);

ROW(convolve_and_activate, (ptr handle, ptr alpha1, ptr xDesc, ptr x, ptr wDesc, ptr w, ptr convDesc, int algo,
                            ptr workSpace, wide workSpaceSizeInBytes, ptr alpha2, ptr zDesc, ptr z, ptr biasDesc,
                            ptr bias, ptr activationDesc, ptr yDesc, ptr y))
{
    body_convolve(call, handle, alpha1, xDesc, x, wDesc, w, convDesc, algo, workSpace, workSpaceSizeInBytes, 0, yDesc,
                  y);
    TENSOR(bias, READ, biasDesc);
    if (z != y) {
        SCALED_INPUT(alpha2, z, addend, zDesc);
    }
}
FUNCTION(convolve_and_activate, cudnnConvolutionBiasActivationForward);

ROW(convolve_to_data, (ptr handle, ptr alpha, ptr wDesc, ptr w, ptr dyDesc, ptr dy, ptr convDesc, int algo,
                       ptr workSpace, wide workSpaceSizeInBytes, ptr beta, ptr dxDesc, ptr dx))
{
    SCALED_INPUT(alpha, dy, gradient, dyDesc);
    FILTER(w, READ, wDesc);
    TENSOR(dx, WRITE, dxDesc);
    SPACE(workSpace, WRITE, workSpaceSizeInBytes);
}
FUNCTION(convolve_to_data, cudnnConvolutionBackwardData);

ROW(convolve_to_filter, (ptr handle, ptr alpha, ptr xDesc, ptr x, ptr dyDesc, ptr dy, ptr convDesc, int algo,
                         ptr workSpace, wide workSpaceSizeInBytes, ptr beta, ptr dwDesc, ptr dw))
{
    SCALED_INPUT(alpha, x, input, xDesc);
    TENSOR(dy, READ, dyDesc);
    FILTER(dw, WRITE, dwDesc);
    SPACE(workSpace, WRITE, workSpaceSizeInBytes);
}
FUNCTION(convolve_to_filter, cudnnConvolutionBackwardFilter);

/* A grid has two coordinates for each point of the output's images. */
static struct tensor grid_for(struct tensor output)
{
    const int64_t *size = output.dimensions;
    return (struct tensor){output.type,
                           output.rank == 4 ? 4 : 0,
                           {size[0], size[2], size[3], 2},
                           {cg_times(size[2], 2 * size[3]), 2 * size[3], 2, 1}};
}

ROW(sample, (ptr handle, ptr stDesc, ptr alpha, ptr xDesc, ptr x, ptr grid, ptr beta, ptr yDesc, ptr y))
{
    SCALED_INPUT(alpha, x, input, xDesc);
    struct tensor output = read_tensor(call, yDesc), points = grid_for(output);
    SHAPED(grid, READ, points);
    SHAPED(y, WRITE, output);
}
FUNCTION(sample, cudnnSpatialTfSamplerForward);

ROW(sample_backward, (ptr handle, ptr stDesc, ptr alpha, ptr xDesc, ptr x, ptr beta, ptr dxDesc, ptr dx, ptr alphaDgrid,
                      ptr dyDesc, ptr dy, ptr grid, ptr betaDgrid, ptr dgrid))
{
    SCALED_INPUT(alpha, dy, gradient, dyDesc);
    struct tensor points = grid_for(gradient);
    TENSOR(x, READ, xDesc);
    TENSOR(dx, WRITE, dxDesc);
    SHAPED(grid, READ, points);
    SHAPED(dgrid, WRITE, points);
}
FUNCTION(sample_backward, cudnnSpatialTfSamplerBackward);

/* The labels and the lengths are in host memory. */
ROW(ctc, (ptr handle, ptr probsDesc, ptr probs, ptr hostLabels, ptr hostLabelLengths, ptr hostInputLengths, ptr costs,
          ptr gradientsDesc, ptr gradients, int algo, ptr ctcLossDesc, ptr workspace, wide workSpaceSizeInBytes))
{
    struct tensor input = read_tensor(call, probsDesc),
                  batch = {input.type, input.rank > 1, {input.dimensions[1]}, {1}};
    SHAPED(probs, READ, input);
    SHAPED(costs, WRITE, batch);
    OPTIONAL(TENSOR, gradients, WRITE, gradientsDesc);
    SPACE(workspace, WRITE, workSpaceSizeInBytes);
}
FUNCTION(ctc, cudnnCTCLoss);

/* Here the labels are on the device, and their number follows from lengths that are there too. */
ROW(ctc_on_device,
    (ptr handle, int algo, ptr ctcLossDesc, ptr probsDesc, ptr probs, ptr labels, ptr labelLengths, ptr inputLengths,
     ptr costs, ptr gradientsDesc, ptr gradients, wide workSpaceSizeInBytes, ptr workspace))
{
    body_ctc(call, handle, probsDesc, probs, 0, 0, 0, costs, gradientsDesc, gradients, algo, ctcLossDesc, workspace,
             workSpaceSizeInBytes);
    call->core.is_in_doubt = true;
}
FUNCTION(ctc_on_device, cudnnCTCLoss_v8);

/* Only an LSTM has cells. Others ignore those arguments. */
static bool has_cells(struct cg_call *call, ptr network)
{
    int cell;
    return CG_ASK(call, cudnnGetRNNDescriptor_v8, network, NULL, &cell, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                  NULL, NULL, NULL, NULL) &&
           cell == CUDNN_LSTM;
}

ROW(recur, (ptr handle, ptr rnnDesc, int fwdMode, ptr devSeqLengths, ptr xDesc, ptr x, ptr yDesc, ptr y, ptr hDesc,
            ptr hx, ptr hy, ptr cDesc, ptr cx, ptr cy, wide weightSpaceSize, ptr weightSpace, wide workSpaceSize,
            ptr workSpace, wide reserveSpaceSize, ptr reserveSpace))
{
    SEQUENCES(x, READ, xDesc);
    SEQUENCES(y, WRITE, yDesc);
    OPTIONAL(TENSOR, hx, READ, hDesc);
    OPTIONAL(TENSOR, hy, WRITE, hDesc);
    if (has_cells(call, rnnDesc)) {
        OPTIONAL(TENSOR, cx, READ, cDesc);
        OPTIONAL(TENSOR, cy, WRITE, cDesc);
    }
    SPACE(weightSpace, READ, weightSpaceSize);
    SPACE(workSpace, WRITE, workSpaceSize);
    if (fwdMode == CUDNN_FWD_MODE_TRAINING)
        SPACE(reserveSpace, WRITE, reserveSpaceSize);
}
FUNCTION(recur, cudnnRNNForward);

ROW(recur_to_data, (ptr handle, ptr rnnDesc, ptr devSeqLengths, ptr yDesc, ptr y, ptr dy, ptr xDesc, ptr dx, ptr hDesc,
                    ptr hx, ptr dhy, ptr dhx, ptr cDesc, ptr cx, ptr dcy, ptr dcx, wide weightSpaceSize,
                    ptr weightSpace, wide workSpaceSize, ptr workSpace, wide reserveSpaceSize, ptr reserveSpace))
{
    SEQUENCES(y, READ, yDesc);
    SEQUENCES(dy, READ, yDesc);
    SEQUENCES(dx, WRITE, xDesc);
    OPTIONAL(TENSOR, hx, READ, hDesc);
    OPTIONAL(TENSOR, dhy, READ, hDesc);
    OPTIONAL(TENSOR, dhx, WRITE, hDesc);
    if (has_cells(call, rnnDesc)) {
        OPTIONAL(TENSOR, cx, READ, cDesc);
        OPTIONAL(TENSOR, dcy, READ, cDesc);
        OPTIONAL(TENSOR, dcx, WRITE, cDesc);
    }
    SPACE(weightSpace, READ, weightSpaceSize);
    SPACE(workSpace, WRITE, workSpaceSize);
    SPACE(reserveSpace, WRITE, reserveSpaceSize);
}
FUNCTION(recur_to_data, cudnnRNNBackwardData_v8);

ROW(recur_to_weights, (ptr handle, ptr rnnDesc, int addGrad, ptr devSeqLengths, ptr xDesc, ptr x, ptr hDesc, ptr hx,
                       ptr yDesc, ptr y, wide weightSpaceSize, ptr dweightSpace, wide workSpaceSize, ptr workSpace,
                       wide reserveSpaceSize, ptr reserveSpace))
{
    SEQUENCES(x, READ, xDesc);
    SEQUENCES(y, READ, yDesc);
    OPTIONAL(TENSOR, hx, READ, hDesc);
    SPACE(dweightSpace, WRITE, weightSpaceSize);
    SPACE(workSpace, WRITE, workSpaceSize);
    SPACE(reserveSpace, WRITE, reserveSpaceSize);
}
FUNCTION(recur_to_weights, cudnnRNNBackwardWeights_v8);

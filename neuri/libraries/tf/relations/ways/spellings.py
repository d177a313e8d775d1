"""Ops in terms of other ops. Each function has the name and the keywords of the op that it spells.

One that lacks a keyword is not used for calls that give it.
"""

# A script has no names for the types of the arguments, which are tensors or an op's attributes.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import inspect
from unittest import mock

import numpy as np
import tensorflow as tf


def respelt(model, **spellings):
    """The model, with these functions in place of the ops of `tf.raw_ops` of their names."""

    def either(op, spelling):
        keywords = inspect.signature(spelling).parameters.keys()
        return lambda **given: (spelling if given.keys() <= keywords else op)(**given)

    def call(*inputs):
        ops = {name: either(getattr(tf.raw_ops, name), f) for name, f in spellings.items()}
        with mock.patch.dict(vars(tf.raw_ops), ops):
            return model(*inputs)

    return call


def transposed(x, swap, conjugate=False):
    return tf.linalg.matrix_transpose(x, conjugate=conjugate) if swap else x


def product(a, b):
    return tf.reduce_sum(a[..., :, :, None] * b[..., None, :, :], -2)


def MatMul(a, b, transpose_a=False, transpose_b=False):
    return product(transposed(a, transpose_a), transposed(b, transpose_b))


def BatchMatMulV2(x, y, adj_x=False, adj_y=False):
    return product(transposed(x, adj_x, True), transposed(y, adj_y, True))


def MatrixSolve(matrix, rhs, adjoint=False):
    return tf.matmul(tf.linalg.inv(transposed(matrix, adjoint, True)), rhs)


def MatrixTriangularSolve(matrix, rhs, lower=True, adjoint=False):
    return MatrixSolve(tf.linalg.band_part(matrix, *((-1, 0) if lower else (0, -1))), rhs, adjoint)


def Cross(a, b):
    return tf.roll(a, -1, -1) * tf.roll(b, 1, -1) - tf.roll(a, 1, -1) * tf.roll(b, -1, -1)


def windows(images, size, strides, rates, padding):
    """Indexed by batch, row, column, place in the window, and channel."""
    patches = tf.image.extract_patches(images, [1, *size, 1], strides, rates, padding)
    return tf.reshape(patches, [*patches.shape[:3], size[0] * size[1], images.shape[3]])


def DepthwiseConv2dNative(input, filter, strides, padding):
    patches = windows(input, filter.shape[:2], strides, [1] * 4, padding)
    sums = tf.reduce_sum(patches[..., None] * tf.reshape(filter, [-1, *filter.shape[2:]]), 3)
    return tf.reshape(sums, [*sums.shape[:3], sums.shape[3] * sums.shape[4]])


def Conv2D(input, filter, strides, padding, dilations=(1, 1, 1, 1)):
    groups, results = input.shape[3] // max(filter.shape[2], 1), []
    for x, w in zip(tf.split(input, groups, 3), tf.split(filter, groups, 3), strict=True):
        patches = windows(x, w.shape[:2], strides, dilations, padding)
        results.append(tf.tensordot(patches, tf.reshape(w, [-1, *w.shape[2:]]), 2))
    return tf.concat(results, 3)


def AvgPool(value, ksize, strides, padding):
    sums, counts = (
        tf.reduce_sum(windows(x, ksize[1:3], strides, [1] * 4, padding), 3)
        for x in (value, tf.ones_like(value))
    )
    return sums / counts


def FusedPadConv2D(input, paddings, filter, mode, strides, padding):
    return tf.nn.conv2d(tf.pad(input, paddings, mode), filter, strides, padding)


def FusedResizeAndPadConv2D(
    input, size, paddings, filter, mode, strides, padding, resize_align_corners=False
):
    resized = tf.compat.v1.image.resize_bilinear(input, size, resize_align_corners)
    return FusedPadConv2D(tf.cast(resized, input.dtype), paddings, filter, mode, strides, padding)


def LRN(input, depth_radius=5, bias=1, alpha=1, beta=0.5):
    depth = np.arange(input.shape[3])
    near = tf.cast(abs(depth[:, None] - depth) <= depth_radius, input.dtype)
    return input / (bias + alpha * tf.matmul(input * input, near)) ** beta


def LogSoftmax(logits):
    return logits - tf.reduce_logsumexp(logits, -1, keepdims=True)


def Softmax(logits):
    return tf.exp(LogSoftmax(logits))


def LeakyRelu(features, alpha=0.2):
    return tf.where(features > 0, features, features * alpha)


def EuclideanNorm(input, axis, keep_dims=False):
    return tf.sqrt(tf.reduce_sum(input * tf.math.conj(input), axis, keep_dims))


def Mean(input, axis, keep_dims=False):
    sums, counts = (tf.reduce_sum(x, axis, keep_dims) for x in (input, tf.ones_like(input)))
    return tf.truncatediv(sums, counts) if input.dtype.is_integer else sums / counts


def L2Loss(t):
    return tf.reduce_sum(t * t) / 2


def CumulativeLogsumexp(x, axis, reverse=False):
    return tf.math.log(tf.cumsum(tf.exp(x), axis, reverse=reverse))


def NthElement(input, n, reverse=False):
    ordered = tf.reverse(tf.math.top_k(input, input.shape[-1]).values, [] if reverse else [-1])
    return tf.gather(ordered, n, axis=-1)


def Roll(input, shift, axis):
    for by, along in zip(np.ravel(shift), np.ravel(axis), strict=True):
        input = tf.gather(input, np.roll(np.arange(input.shape[along]), by), axis=int(along))
    return input


def SegmentSum(data, segment_ids):
    return tf.math.unsorted_segment_sum(data, segment_ids, np.max(segment_ids, initial=-1) + 1)


def SegmentProd(data, segment_ids):
    return tf.math.unsorted_segment_prod(data, segment_ids, np.max(segment_ids, initial=-1) + 1)


def SparseSegmentSum(data, indices, segment_ids):
    return tf.math.segment_sum(tf.gather(data, indices), segment_ids)


def SparseSegmentMean(data, indices, segment_ids):
    return tf.math.segment_mean(tf.gather(data, indices), segment_ids)


def SparseSegmentSqrtN(data, indices, segment_ids):
    count = np.max(segment_ids, initial=-1) + 1
    return tf.math.unsorted_segment_sqrt_n(tf.gather(data, indices), segment_ids, count)


def dense(indices, values, shape):
    return tf.scatter_nd(tf.cast(indices, tf.int64), values, tf.cast(shape, tf.int64))


def SparseTensorDenseAdd(a_indices, a_values, a_shape, b):
    return dense(a_indices, a_values, a_shape) + b


def SparseTensorDenseMatMul(a_indices, a_values, a_shape, b, adjoint_a=False, adjoint_b=False):
    return BatchMatMulV2(dense(a_indices, a_values, a_shape), b, adjoint_a, adjoint_b)


def SparseReduceSum(input_indices, input_values, input_shape, reduction_axes, keep_dims=False):
    return tf.reduce_sum(dense(input_indices, input_values, input_shape), reduction_axes, keep_dims)


def SquaredDifference(x, y):
    return tf.math.conj(x - y) * (x - y)


def DivNoNan(x, y):
    return tf.where(y == 0, tf.zeros_like(x), x / y)


def Xdivy(x, y):
    return tf.where(x == 0, tf.zeros_like(y), x / y)


def Xlogy(x, y):
    return tf.where(x == 0, tf.zeros_like(y), x * tf.math.log(y))


def Rsqrt(x):
    return 1 / tf.sqrt(x)


def Expm1(x):
    return tf.exp(x) - 1


def Log1p(x):
    return tf.math.log(1 + x)


def Sigmoid(x):
    return (1 + tf.tanh(x / 2)) / 2


def Tan(x):
    return tf.sin(x) / tf.cos(x)


def Erfc(x):
    return 1 - tf.math.erf(x)


def Igammac(a, x):
    return 1 - tf.math.igamma(a, x)


def Round(x):
    return x if x.dtype.is_integer else tf.math.rint(x)

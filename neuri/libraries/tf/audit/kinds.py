"""What kinds of op there are, by their names without a version: `Gather` covers `GatherV2`."""

import re


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Ops that look only at their operand's shape.
SHAPE_READERS = names("OnesLike Rank Shape ShapeN Size ZerosLike")
# The place of an operand of which only the shape is read.
SHAPE_OPERANDS = {
    "MaxPoolGradWithArgmax": 0,
    **dict.fromkeys(names("ResizeBicubicGrad ResizeBilinearGrad ScaleAndTranslateGrad"), 1),
}
# Ops that copy the elements of their first operand, to places that its values do not decide.
REARRANGING = names("""
    BatchToSpace BatchToSpaceND BroadcastTo DepthToSpace EnsureShape ExpandDims Gather GatherNd
    Identity MirrorPad Pad PreventGradient Reshape Reverse ReverseSequence Roll Slice Snapshot
    SpaceToBatch SpaceToBatchND SpaceToDepth Squeeze StopGradient StridedSlice Tile Transpose Unpack
""")
# Ops that copy elements, or make them, without looking at them.
MOVES = (
    SHAPE_READERS
    | REARRANGING
    | names("""
        Bitcast Concat Diag DiagPart DynamicPartition DynamicStitch ExtractImagePatches
        ExtractVolumePatches Fill IdentityN MatrixBandPart MatrixDiag MatrixDiagPart MatrixSetDiag
        OneHot Pack ParallelDynamicStitch ReadVariableOp Select Split SplitV StridedSliceGrad
        TensorScatterUpdate TensorStridedSliceUpdate
    """)
)
_EXACT_ELEMENTWISE = names("""
    Abs BitwiseAnd BitwiseOr BitwiseXor Cast Ceil ClipByValue Complex Conj Equal Floor Greater
    GreaterEqual Imag Invert IsFinite IsInf IsNan LeftShift Less LessEqual LogicalAnd LogicalNot
    LogicalOr Maximum Minimum Neg NextAfter NotEqual PopulationCount Real Relu Relu6 Relu6Grad
    ReluGrad RightShift Rint Round Sign
""")
# Ops that only move, compare and pick, and so have no rounding error.
EXACT = (
    MOVES
    | _EXACT_ELEMENTWISE
    | names("""
        ArgMax ArgMin ConjugateTranspose InTopK LowerBound Max MaxPool MaxPool3D MaxPoolWithArgmax
        Min NthElement SegmentMax SegmentMin TopK Unique UniqueWithCounts UnsortedSegmentMax
        UnsortedSegmentMin UpperBound Where
    """)
)
# Ops whose result has a small relative error, however near to zero it is.
ELEMENTARY = names("Add AddN BiasAdd Div Inv Mul RealDiv Reciprocal Sqrt Square Sub")
# Ops that give `min + level * step`. The terms cancel, which noise on the operands cannot show,
# since it seldom changes the level.
ON_A_GRID = names(
    "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel"
)
# XLA iterates until these are about as exact as float32, whatever their dtype.
ITERATIVE = names("SelfAdjointEig Svd")
DETERMINANTS = names("LogMatrixDeterminant MatrixDeterminant")
ELEMENTWISE = (
    _EXACT_ELEMENTWISE
    | (ELEMENTARY - {"BiasAdd"})
    | names("""
        Acos Acosh Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh BesselI0e BesselI1e Betainc
        ComplexAbs Cos Cosh Digamma DivNoNan Elu EluGrad Erf Erfc Erfinv Exp Expm1 FloorDiv FloorMod
        Igamma Igammac LeakyRelu LeakyReluGrad Lgamma Log Log1p Mod MulNoNan Ndtri Polygamma Pow
        ReciprocalGrad Rsqrt RsqrtGrad Selu SeluGrad Sigmoid SigmoidGrad Sin Sinh Softplus Softsign
        SqrtGrad SquaredDifference Tan Tanh TanhGrad TruncateDiv TruncateMod Xdivy Xlog1py Xlogy
        Zeta
    """)
    | names("""
        BesselI0 BesselI1 BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
        Dawsn Expint FresnelCos FresnelSin IgammaGradA InvGrad SoftplusGrad SoftsignGrad Spence
    """)
)
# Elementwise ops whose result for an infinite operand is the same by any algorithm.
IEEE = (ELEMENTARY | _EXACT_ELEMENTWISE) - names(
    "AddN BiasAdd Cast ClipByValue Complex NextAfter Relu6Grad"
)
# For an infinite operand these give their limit, unless the target approximates, as TFLite does.
LIMITS = names("""
    Acosh Asinh Atan Atan2 Cosh Elu Erf Erfc Exp Expm1 Log Log1p Max Mean Min Rsqrt Selu Sigmoid
    Sinh Softplus SquaredDifference Sum Tanh
""")
# A compiler may fold a later factor into their weights, where an infinity makes NaN of each sum.
WEIGHTED = re.compile(r"Conv|MatMul|Einsum|BatchNorm")
DIVISIONS = names("Div FloorDiv FloorMod Mod RealDiv TruncateDiv TruncateMod")
# Even a stateless generator may use another algorithm under XLA.
RANDOM = re.compile(
    r"Random(?!GammaGrad)|Stateless|Stateful.*(Normal|Uniform)|TruncatedNormal|Multinomial|Sampler|"
    r"Distorted|Fractional(Avg|Max)Pool$|Initialization"
)
# The place of an operand that holds indices, and whose values decide no shape.
INDICES = {
    **dict.fromkeys(names("OneHot ScatterNd SparseToDense"), 0),
    **dict.fromkeys(names("Gather GatherNd InTopK ReverseSequence"), 1),
    **{f"TensorScatter{how}": 1 for how in ("Add", "Max", "Min", "Sub", "Update")},
    **{f"UnsortedSegment{how}": 1 for how in ("Max", "Min", "Prod", "Sum")},
}
# Ops that move elements to places which a computed operand decides.
ROUTED = frozenset(INDICES) | names("DynamicPartition DynamicStitch ParallelDynamicStitch Select")
# Their second operand names the axes that they reduce.
REDUCTIONS = names("ArgMax ArgMin EuclideanNorm Max Mean Min Prod Sum")
# Ops that take so many last axes of their first operand at a time.
LAST_AXES = {
    **dict.fromkeys(names("AdjustHue AdjustSaturation HSVToRGB RGBToHSV LRN"), 1),
    **dict.fromkeys(names("FFT IFFT IRFFT RFFT LogSoftmax NthElement Softmax TopK"), 1),
    **dict.fromkeys(
        names("Cholesky Eig Lu MatrixDeterminant MatrixInverse Qr SelfAdjointEig Svd"), 2
    ),
    **dict.fromkeys(names("FFT2D IFFT2D IRFFT2D RFFT2D LogMatrixDeterminant MatrixSquareRoot"), 2),
    **dict.fromkeys(names("FFT3D IFFT3D IRFFT3D RFFT3D AdjustContrast Dilation2D MaxPool"), 3),
    **dict.fromkeys(names("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor"), 3),
    **dict.fromkeys(names("DrawBoundingBoxes ScaleAndTranslate"), 3),
    "MaxPool3D": 4,
}
# Each element of their result is a sum of products of some of their operands' elements.
SUMS = names("""
    AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BatchMatMul BiasAdd BiasAddGrad Conv2D
    Conv2DBackpropInput Conv3D Conv3DBackpropInput Cross Cumprod Cumsum DepthwiseConv2dNative
    DepthwiseConv2dNativeBackpropInput Einsum MatMul ScatterNd SegmentMean SegmentProd SegmentSum
    SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum TensorScatterAdd TensorScatterSub
    UnsortedSegmentProd UnsortedSegmentSum
""")
# Ops whose data, even if it is integer, is known to be no index and no extent.
FOLLOWED = MOVES | REDUCTIONS | SUMS | frozenset(LAST_AXES)
# Ops whose results' shapes depend on their operands' values.
STEERED = names("""
    Bincount DenseBincount DynamicPartition ListDiff NonMaxSuppression Range Unique
    UniqueWithCounts Where
""")

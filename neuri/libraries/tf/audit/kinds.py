"""What kinds of op there are, by their names without a version: `Gather` covers `GatherV2`."""


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Ops that look only at their operand's shape.
SHAPE_READERS = names("OnesLike Rank Shape ShapeN Size ZerosLike")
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
)
# Ops whose results' shapes depend on their operands' values.
STEERED = names("""
    Bincount DenseBincount DynamicPartition ListDiff NonMaxSuppression Range Unique
    UniqueWithCounts Where
""")

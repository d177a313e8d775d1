"""Ops on images and sound."""

from neuri.libraries.tf.trace.families.sketch import sketch

_IMAGE = "float[n, h, w, c]"
_SIZED = ["p > 0", "q > 0"]
_GRID = "<|, align_corners=True|, half_pixel_centers=True>"
_RESULT = "[n, p, q, c]"

sketch(
    "ResizeBilinear ResizeBicubic ResizeNearestNeighbor",
    f"{_IMAGE}, [p, q]{_GRID}",
    _RESULT,
    _SIZED,
)
sketch("ResizeNearestNeighborGrad", f"{_IMAGE}, [p, q]{_GRID}", _RESULT, _SIZED)
sketch("ResizeArea", f"{_IMAGE}, [p, q]<|, align_corners=True>", _RESULT, _SIZED)
sketch("ResizeBilinearGrad ResizeBicubicGrad", f"{_IMAGE}, float{_RESULT}{_GRID}", _RESULT)
sketch(
    "QuantizedResizeBilinear",
    f"{_IMAGE}, [p, q], float[] @ uniform(-3.0, -0.5), float[] @ uniform(0.5, 3.0){_GRID}",
    f"{_RESULT}, [], []",
    _SIZED,
)
_AFFINE = "float[2] @ uniform(0.5, 2.0), float[2] @ normal()"
_AFFINE += '<|, kernel_type="box"|, kernel_type="triangle"|, kernel_type="gaussian">'
sketch("ScaleAndTranslate", f"{_IMAGE}, [p, q], {_AFFINE}<|, antialias=False>", _RESULT, _SIZED)
sketch("ScaleAndTranslateGrad", f"{_IMAGE}, float{_RESULT}, {_AFFINE}", _RESULT)
_FILLED = '"<NEAREST|BILINEAR>"<|, "REFLECT"|, "WRAP"|, "NEAREST">'
_WARPED = f"{_IMAGE}, float[n, 8] @ normal(), [p, q]"
sketch("ImageProjectiveTransformV2", f"{_WARPED}, {_FILLED}", _RESULT, _SIZED)
sketch("ImageProjectiveTransformV3", f"{_WARPED}, float[], {_FILLED}", _RESULT, _SIZED)

_BOXES = "float[b, 4] @ uniform(-0.2, 1.2), int[b] @ integers(0, n)"
_NEAREST = '<|, method="nearest">'
sketch("CropAndResize", f"{_IMAGE}, {_BOXES}, [p, q]{_NEAREST}", "[b, p, q, c]", _SIZED)
sketch("CropAndResizeGradBoxes", f"float[b, p, q, c], {_IMAGE}, {_BOXES}", "[b, 4]")
sketch(
    "CropAndResizeGradImage",
    f"float[b, h, w, c], {_BOXES}, {_RESULT}, float32{_NEAREST}",
    _RESULT,
    [*_SIZED, "n > 0"],
)
sketch(
    "ExtractGlimpse ExtractGlimpseV2",
    f'{_IMAGE}, [p, q], float[n, 2] @ uniform(-1.0, 1.0), uniform_noise=False, noise="zero"'
    "<|, centered=False><|, normalized=False>",
    _RESULT,
    _SIZED,
)
_DRAWN = "float[n, h, w, 3], float[n, b, 4] @ uniform(0.0, 1.0)"
sketch("DrawBoundingBoxes", _DRAWN, "[n, h, w, 3]")
sketch("DrawBoundingBoxesV2", f"{_DRAWN}, float[k, 4]", "[n, h, w, 3]")

sketch("RGBToHSV HSVToRGB", "float[*x, 3]", "[*x, 3]", x=range(4))
sketch("AdjustContrastv2", "float[*x], float[]", "[*x]", x=(3, 4))
sketch(
    "AdjustHue AdjustSaturation",
    "float[*x, 3] @ uniform(0.0, 1.0), float[] @ uniform(0.0, 1.0)",
    "[*x, 3]",
    x=(2, 3),
)

_SHARE = "float[] @ uniform(0.0, 1.0)"
_SCORED = "float[n, 4] @ normal(), float[n], k"
sketch("NonMaxSuppression", _SCORED, "None", "k >= 0")
sketch("NonMaxSuppressionV2", f"{_SCORED}, {_SHARE}", "None", "k >= 0")
sketch("NonMaxSuppressionV3", f"{_SCORED}, {_SHARE}, float[]", "None", "k >= 0")
sketch("NonMaxSuppressionV4", f"{_SCORED}, {_SHARE}, float[], True", "[k], []", "k > 0")
sketch(
    "NonMaxSuppressionV5", f"{_SCORED}, {_SHARE}, float[], {_SHARE}, True", "[k], [k], []", "k > 0"
)
sketch(
    "CombinedNonMaxSuppression",
    f"float[b, n, <1|c>, 4] @ normal(), float[b, n, c], j, k, {_SHARE}, float[]",
    "[b, k, 4], [b, k], [b, k], [b]",
    ["j > 0", "k > 0"],
)

# The transform's length is the least power of two that holds a window.
sketch(
    "AudioSpectrogram",
    "float[n, c], w, s<|, magnitude_squared=True>",
    "[c, (n - w) // s + 1, 2 if w == 2 else 3 if w <= 4 else 5 if w <= 8 else 9]",
    ["2 <= w <= 16", "w <= n", "s > 0"],
)
sketch(
    "Mfcc",
    "float[c, n, f], int[] @ full(8000), filterbank_channel_count=b, dct_coefficient_count=k",
    "[c, n, k]",
    ["f > 1", "0 < k <= b"],
)

# [eager] _upsample_bilinear2d_aa: internal-assertion at UpSampleKernelAVXAntialias.h:269
import torch

x = torch.tensor([8, 0, 2, 6, 7, 6], dtype=torch.uint8).reshape(1, 3, 2, 1)
torch.ops.aten._upsample_bilinear2d_aa(
    x, output_size=[1, 1], align_corners=False, scale_factors=None
)

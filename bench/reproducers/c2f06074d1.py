# [eager] upsample_bilinear: internal-assertion at UpSampleKernelAVXAntialias.h:269; needs uint8
import torch
import torch.nn.functional as F

x = torch.randint(0, 9, (4, 3, 2, 5), generator=torch.Generator().manual_seed(6)).to(torch.uint8)
F.upsample_bilinear(x, size=[1, 1])

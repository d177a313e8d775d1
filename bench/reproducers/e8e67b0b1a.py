# [inductor, split-cat] chunk: ValueError: Split sizes add up to 9 but got the tensor's size of 7
import torch


def f(x):
    _, _, a = x.chunk(3, dim=2)[:3]
    return a


torch._inductor.config.pre_grad_fusion_options = {
    "normalization_pass": {},
    "remove_split_with_size_one_pass": {},
    "merge_getitem_cat_pass": {},
    "merge_splits_pass": {},
    "mutate_cat_pass": {},
    "split_cat_pass": {},
    "unbind_stack_pass": {},
    "split_cat_to_slices_pass": {},
    "unbind_cat_to_view_pass": {},
    "split_stack_to_cats_pass": {},
    "unbind_stack_to_slices_pass": {},
    "move_reshape_out_of_split_stack_pass": {},
    "einsum_to_pointwise_pass": {},
}
torch._inductor.config.post_grad_fusion_options = {
    "normalization_aten_pass": {},
    "unbind_stack_aten_pass": {},
    "split_cat_aten_pass": {},
    "select_cat_aten_pass": {},
    "move_view_after_cat_aten_pass": {},
}
x = torch.tensor([-2.3, -0.37, -1.1, 1.0, -0.88, -1.3, -0.62]).reshape(1, 1, 7)
f(x)  # This works.
torch.compile(f)(x)

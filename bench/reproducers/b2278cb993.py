# [inductor, split-cat] stack: wrong values
import torch


def f(x, y, z):
    return torch.stack([x, y], out=z)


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
x = torch.tensor(0.82)
y = torch.tensor(0.43)
z = torch.tensor([-1.6, -0.03])
f(x, y, z)
expected = z
x = torch.tensor(0.82)
y = torch.tensor(0.43)
z = torch.tensor([-1.6, -0.03])
torch.compile(f)(x, y, z)
actual = z
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)

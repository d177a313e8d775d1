# [inductor, split-cat] split + cat: wrong aliasing
import torch


def normal(shape, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        count = torch.Size(shape).numel()
        # Whole blocks of 16 make each value independent of the count.
        values = torch.randn(-count % 16 + count, dtype=wide, generator=generator)
        return values[:count].reshape(shape).to(dtype, copy=True)
    low, high = (0, 2) if dtype == torch.bool else (-8 if dtype.is_signed else 0, 9)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


class Model(torch.nn.Module):
    def forward(self, x0):
        t1, t2 = torch.split(x0, [0, 1])[:2]
        t3 = torch.cat([t1, t2])
        return t3


def example_inputs():
    x0 = normal((1,), torch.float32, seed=1)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs.untyped_storage().data_ptr() == inputs[0].untyped_storage().data_ptr()


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    compiled = torch.compile(Model())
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
    actual = run(compiled)
    assert actual == expected, (
        f"output 0 shares storage: {expected} in eager mode, {actual} with inductor"
    )

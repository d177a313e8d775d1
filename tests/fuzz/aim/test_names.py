"""What users type for operators, dtypes, variants and settings."""

import ast
from pathlib import Path

import pytest

from neuri import options
from neuri.errors import UserError
from neuri.fuzz.aim import names
from neuri.fuzz.aim.resolve import with_overrides
from neuri.libraries import registry

TORCH, TF = registry.known_library("torch"), registry.known_library("tf")
needs_torch = pytest.mark.skipif(not TORCH.version(), reason="needs torch")
needs_tf = pytest.mark.skipif(not TF.version(), reason="needs TensorFlow")


@pytest.mark.parametrize(
    ("glob", "some", "not_these"),
    [
        ("*pool*", "nn.AvgPool2d nn.functional.max_pool1d", "relu"),
        ("avg_pool*", "nn.AvgPool2d nn.functional.avg_pool3d", "nn.AdaptiveAvgPool2d"),
        ("AVG_POOL2D", "nn.AvgPool2d nn.functional.avg_pool2d", "nn.AvgPool1d"),
        ("F.relu", "relu Tensor.relu_ nn.ReLU nn.functional.relu", "nn.ReLU6"),
        ("torch.nn.Conv*", "nn.Conv2d nn.ConvTranspose1d", "conv2d"),
        ("add, aten.mul", "Tensor.__iadd__ Tensor.add_ multiply", "sub addmm"),
        ("conv", "nn.Conv1d nn.functional.conv3d", "nn.ConvTranspose1d"),
        ("*_", "Tensor.add_", "add"),
    ],
)
def test_a_glob_matches_every_spelling(glob, some, not_these):
    apis = {api.removeprefix("torch.") for api in names.apis_matching([glob], [TORCH])["torch"]}
    assert apis >= set(some.split())
    assert apis.isdisjoint(not_these.split())


def test_a_name_with_its_library_is_not_looked_up_in_another():
    assert not names.apis_matching(["torch.relu"], [TORCH, TF])["tf"]
    assert "tf.raw_ops.AddV2" in names.apis_matching(["add"], [TORCH, TF])["tf"]


def test_unknown_names_are_refused_with_the_nearest():
    with pytest.raises(UserError, match=r"matches no operator.*avg_pool2d"):
        names.apis_matching(["relu", "avg_pol2d"], [TORCH])
    with pytest.raises(UserError, match="Did you mean bfloat16"):
        names.dtype_named("bflaot16")
    with pytest.raises(UserError, match="Did you mean dynamic"):
        names.variants_named(["dynamics"], TORCH.targets.values())
    assert names.dtype_named("torch.half") == "float16"


@needs_torch
def test_settings_have_short_names_and_literal_values(tmp_path):
    file = Path(tmp_path, "aim.toml")
    file.write_text('[set]\ncpp.simdlen = 256\n"dynamo.specialize_int" = true\n')
    given = [*options.read_options(file)["set"], "cpp.cxx=g++"]
    assert with_overrides([TORCH], given)[0].overrides == {
        "torch._inductor.config.cpp.simdlen": 256,
        "torch._inductor.config.cpp.cxx": "g++",
        "torch._dynamo.config.specialize_int": True,
    }


@needs_torch
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cpp.simdlem=1", r"The nearest: .*cpp\.simdlen"),
        ("freezing=false", "True or False"),
        ("freezing", "KEY=VALUE"),
        ("cpp.simdlen=1e999", "could not spell"),
    ],
)
def test_a_bad_setting_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        with_overrides([TORCH], [text])


@needs_torch
def test_a_script_has_each_override_once_and_as_text():
    text = 'a"\nprint(1)'
    [library] = with_overrides([TORCH], ["fallback_random=False", f"cpp.cxx={text}"])
    script = (
        "import torch\nif True:\n    torch._inductor.config.fallback_random = True\n    x = 1\n"
    )
    assigned = [
        (ast.unparse(each.targets[0]).rpartition(".")[2], each.value.value)
        for each in ast.walk(ast.parse(library.with_overrides_in(script)))
        if isinstance(each, ast.Assign)
    ]
    assert sorted(assigned) == [("cxx", text), ("fallback_random", False), ("x", 1)]


@needs_tf
def test_tensorflow_has_three_kinds_of_settings():
    given = ["remapping=False", "xla_cpu_enable_fast_math=True", "unfold_batchmatmul=True"]
    [library] = with_overrides([TF], given)
    lines = library.with_overrides_in("import tf\ndef f():\n    return converter.convert()\n")
    assert "set_experimental_options({'remapping': False})" in lines
    assert "'--xla_cpu_enable_fast_math=true'" in lines
    assert "    converter.unfold_batchmatmul = True\n    return" in lines
    with pytest.raises(UserError, match="one word"):
        with_overrides([TF], ["xla_disable_hlo_passes=a --xla_dump_to=b"])

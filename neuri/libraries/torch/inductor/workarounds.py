"""The settings with which a user can switch a part of Inductor off. It needs no PyTorch."""

from collections.abc import Collection

from neuri.stages.stage import Switch

CONFIG = "torch._inductor.config."
# Parts that every compile has, after its passes and lowerings.
_ALWAYS_ON = {
    "the vectorisation of C++ loops": "cpp.simdlen = 1",
    "the fusion of loops": "max_fusion_size = 1",
    "the writing of results into their operands' buffers": "inplace_buffers = False",
    "the reuse of buffers": "allow_buffer_reuse = False",
    "the choice of layouts": "layout_optimization = False",
}


def switches(mending: Collection[str]) -> list[Switch]:
    """A lowering that is off generates no code, so its fault may lie in what is always on."""
    passes = [each.split()[-1] for each in sorted(mending) if each.startswith("the pass ")]
    settings = {f'disabled_passes = "{name}"': "" for name in passes}
    if any(each.startswith("the pattern ") for each in mending):
        settings["pattern_matcher = False"] = ""
    settings = settings or {setting: place for place, setting in _ALWAYS_ON.items()}
    return [Switch(CONFIG + each, CONFIG + each, place) for each, place in settings.items()]

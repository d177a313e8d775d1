import pytest

from neuri.libraries.registry import library


@pytest.fixture(scope="session")
def backend():
    return library("torch").load()


@pytest.fixture
def compiler_without(tmp_path):
    """Makes Inductor use a g++ that refuses each C++ file with the given text in it."""
    from torch._inductor import config

    def use(text):
        script = tmp_path / "g++"
        script.write_text(
            f'#!/bin/bash\nfor a; do [[ $a == *.cpp ]] && grep -q "{text}" "$a" &&\n'
            '{ echo "error: refused" >&2; exit 1; }; done\nexec g++ "$@"\n'
        )
        script.chmod(0o755)
        headers = {"cpp_cache_precompile_headers": False, "aot_inductor.precompile_headers": False}
        return config.patch({"cpp.cxx": (str(script),), **headers})

    return use

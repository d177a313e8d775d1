"""The device logic, on a fake CUDA driver."""

import os

import pytest

from neuri import gpu
from neuri.errors import UserError
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.settings import Settings, usable_jobs
from neuri.gpu.kernels import site_name
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import registered
from neuri.oracle import Kind
from neuri.process import RemoteError, Server, resources
from neuri.triage import Finding, Investigator, Suspect
from neuri.triage.check import check
from neuri.triage.executor import RemoteExecutor
from tests import fake_library as fake
from tests.fuzz.guided_fake import Listener
from tests.gpu import jobs
from tests.gpu.fake_gpu import GpuLibrary
from tests.pipelines import through

pytestmark = pytest.mark.usefixtures("two_gpus")


@pytest.fixture
def library():
    return GpuLibrary().set_up_for([], "cuda")


@pytest.mark.parametrize(
    ("visible", "names"),
    [(None, ("0", "1")), ("1", ("1",)), ("GPU-a, GPU-b,7", ("GPU-a", "GPU-b"))],
)
def test_the_gpus_are_those_that_the_user_left_visible(monkeypatch, visible, names):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpu.gpus_for("cuda").names == names


@pytest.mark.parametrize(
    ("device", "variable", "value", "complaint"),
    [
        ("cuda", "FAKE_GPUS", "0", "needs an NVIDIA GPU.*CUDA_ERROR_NO_DEVICE"),
        ("cuda", "CUDA_VISIBLE_DEVICES", "", "CUDA_VISIBLE_DEVICES is ''"),
        ("tpu", "FAKE_GPUS", "2", "unknown device 'tpu'"),
    ],
)
def test_a_missing_device_is_the_users_error(monkeypatch, device, variable, value, complaint):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=complaint):
        gpu.gpus_for(device)


def test_workers_go_round_the_gpus_and_a_death_frees_its_place(monkeypatch, tmp_path):
    # Names of its own, since all of a machine's workers share the slots. They need no folder.
    first, second = names = f"GPU-{os.getpid()}-a", f"GPU-{os.getpid()}-b"
    (tmp_path / "file").touch()
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "file" / "cache"))
    gpus = gpu.Gpus(names)
    with Server(jobs.prepare, gpus) as one, Server(jobs.prepare, gpus) as other:
        workers, held = [], []
        for server in (one, other, one, one):
            workers.append(server.spawn(jobs.hold))
            held.append(workers[-1].receive())
        assert held == [first, second, first, second]
        workers[1].send("stop")
        workers[1].receive()
        workers[1].kill()
        assert one.spawn(jobs.hold).receive() == second


def test_a_fork_server_makes_no_context(library):
    with Server(jobs.prepare, library.gpus) as server, pytest.raises(RemoteError, match="fork"):
        server.call(jobs.start)


def test_a_run_on_the_cpu_hides_the_gpus():
    with Server(jobs.prepare, None) as server:
        assert server.run(jobs.visible, seconds=5) == ""


def test_a_library_that_sees_no_gpu_never_passes_a_graph_on_the_cpu(library, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_LACKS", "device")
    with RemoteExecutor(library, tmp_path, []) as executor:
        for _ in range(2):
            with pytest.raises(UserError, match="sees no GPU"):
                executor.judge("fake.eager", through(library, "cuda"), [fake.chain("neg(_)")], 5)
    (tmp_path / "a.graph").write_text(fake.chain("neg(_)").text())
    settings = Settings(tmp_path / "out", tmp_path, (tmp_path / "a.graph",), runs=20, device="cuda")
    with registered(GpuLibrary()), pytest.raises(UserError, match="sees no GPU"):
        run_campaign(settings, Listener())


def test_a_missing_toolchain_is_the_users_error(library, tmp_path, monkeypatch):
    with RemoteExecutor(library, tmp_path, []) as executor:
        executor.warm_up("fake.compiler")
        assert (
            executor.plain(fake.chain("neg(_)"), 5).outcome is Outcome.VALID
        )  # It can still fork.
    monkeypatch.setenv("FAKE_GPU_LACKS", "toolchain")
    with (
        RemoteExecutor(library, tmp_path, []) as executor,
        pytest.raises(UserError, match="no Triton"),
    ):
        executor.warm_up("fake.compiler")


def test_a_generated_kernel_counts_by_its_kind_alone():
    alike = [
        (b"triton_poi_fused_add_mul_0", b"triton_poi_fused_relu_12", b"triton_poi_fused_1"),
        (b"triton_red_fused_sum_0", b"triton_red_fused_amax_neg_3"),
        (b"fused_add_mul", b"fused_sigmoid_neg"),
        (b"loop_add_fusion", b"loop_multiply_fusion_1"),
        (b"input_reduce_fusion", b"input_transpose_fusion_2"),
        (b"_ZN2at6native18elementwise_kernelILi128EEEvi",),
        (b"_ZN2at6native18elementwise_kernelILi256EEEvi",),
        (b"ampere_sgemm_32x32_sliced1x4_nn",),
        (b"ampere_sgemm_32x32_sliced1x4_tn",),
    ]
    sites = [set(map(site_name, names)) for names in alike]
    assert [len(each) for each in sites] == [1] * len(alike)
    assert len(set.union(*sites)) == len(alike)


def test_a_cuda_graph_gives_its_kernels_when_it_is_launched(library):
    with Server(jobs.prepare, library.gpus) as server:
        assert server.run(jobs.kernels_of_a_fake_graph, seconds=5) == (set(), {b"outer", b"inner"})


def test_the_gpu_is_judged_against_the_cpu(library, tmp_path):
    with RemoteExecutor(library, tmp_path, []) as executor:

        def judged(target, *calls, source="float32[5, 7]"):
            return check(executor, fake.chain(*calls, source=source), target, fake.rules)

        assert judged("fake.eager", "neg(_)").verdict.outcome is Outcome.VALID
        assert judged("fake.eager", "relu(_)").verdict.outcome is Outcome.VALID
        for target in ("fake.eager", "fake.compiler"):
            wrong = judged(target, "flip(_)")
            assert (wrong.verdict.kind, wrong.stage) == (Kind.VALUE, "cuda")
        assert judged("fake.compiler", "abs(_)", "neg(_)").stage == "fused"
        lost = judged("fake.eager", "floor(_)", source="float64[3]").verdict
        assert (lost.kind, lost.fault) == (Kind.CRASH, True)
        assert "CUDA_ERROR_ILLEGAL_ADDRESS" in lost.message
        assert executor.plain(fake.chain("pad(_, 2000)"), 5).outcome is Outcome.INVALID
        integers = fake.chain("neg(_)", source="int32[3]")
        [verdict] = executor.judge("fake.eager", through(library, "cuda"), [integers], 5)
        assert verdict.outcome is Outcome.UNSUPPORTED


def test_a_finding_is_replayed_under_the_sanitizer(library, tmp_path, monkeypatch):
    program = tmp_path / "bin" / "compute-sanitizer"
    program.parent.mkdir()
    program.write_text(
        '#!/bin/sh\necho "what the script prints"\n'
        'echo "========= Invalid read, uncached: $PYTORCH_NO_CUDA_MEMORY_CACHING"\n'
        'echo "========= ERROR SUMMARY: 1 error"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{program.parent}:/usr/bin:/bin")
    graph = fake.chain("neg(_)", "floor(_)", "abs(_)", source="float64[5, 7]")
    with Investigator(library, tmp_path / "findings", tmp_path, fake.rules()) as triage:
        verdict = triage.executor.plain(graph, 5)
        finding = triage.investigate(Suspect(graph, "fake.eager", verdict))
    assert isinstance(finding, Finding)
    assert (finding.kind, finding.nodes) == ("crash", 1)
    report = finding.reproducer.with_name("report.md").read_text()
    assert "```\nInvalid read, uncached: 1\nERROR SUMMARY: 1 error\n```" in report


def test_a_campaign_is_guided_by_kernels_and_outlives_lost_contexts(tmp_path):
    seeds, rules = tmp_path / "seeds", tmp_path / "fake.rules"
    seeds.mkdir()
    (seeds / "a.graph").write_text(fake.chain("neg(_)").text())
    (seeds / "b.graph").write_text(fake.chain("pad(_, 2000)").text())
    (seeds / "c.graph").write_text(fake.chain("floor(_)", source="float64[3]").text())
    # Without the operators that hang or crash on the CPU.
    rules.write_text(fake._RULES.partition("rule fake.sum")[0])
    settings = Settings(
        tmp_path / "out",
        tmp_path,
        (seeds,),
        ("fake.eager",),
        runs=300,
        rules=(rules,),
        device="cuda",
    )
    listener = Listener()
    with registered(GpuLibrary()):
        status = run_campaign(settings, listener)
    assert status.tally.runs >= 300
    assert not (tmp_path / "out" / "bugs").exists()
    # The library has no native code, so only a kernel can make a graph worth keeping.
    assert status.corpus > 10
    assert (status.kernels > 5, status.arcs) == (True, 0)
    titles = [each.title for each in listener.findings]
    assert any("floor: crash on the GPU" in each for each in titles), titles
    assert not any("ASSERT" in each for each in titles)


@pytest.mark.parametrize(
    ("gpu_gib", "host_gib", "expected"), [(8, 512, 4), (80, 30, 5), (1, 512, 1)]
)
def test_the_default_jobs_fit_what_gpu_workers_take(monkeypatch, gpu_gib, host_gib, expected):
    monkeypatch.setenv("FAKE_GPU_MEMORY", str(gpu_gib))
    monkeypatch.setattr(resources, "usable_cores", lambda: 64)
    monkeypatch.setattr(resources, "usable_memory", lambda: host_gib << 30)
    with registered(GpuLibrary()):
        assert usable_jobs(["fake.eager"], "cuda") == expected

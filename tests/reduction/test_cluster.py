"""The search on a real Dask cluster of local processes."""

import json
import re
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

import lcp_mip
from lcp_mip import InputError
from lcp_mip.solvers.parallel import cluster
from tests.reduction.long_runs import RUNS, ctrl_c, optimum_of, run_of

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
# Even without a dashboard a scheduler serves HTTP, by default on a fixed port.
LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
IN_PROCESS = {"processes": False, "protocol": "tcp"}


def local_cluster(workers, **options):
    return distributed.Client(n_workers=workers, set_as_default=False, **LOOPBACK, **options)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture(autouse=True)
def every_job_on_the_cluster(steer):
    steer(share_work=True)


@pytest.fixture
def before_batch(steer):
    """Takes the number of a batch, and what to do before it is sent to the workers."""
    started = []

    def arrange(number, action):
        def starting(batch):
            if len(started) == number:
                action()
            started.append(batch)

        steer(before_batch=starting)
        return started

    return arrange


def solves(name, scheduler, **more):
    (instance, options), best = run_of(name), optimum_of(name)
    result = lcp_mip.solve(instance, **options, scheduler=scheduler, **more)
    assert (result.status, result.value, result.team) == ("optimal", best.value, best.team)


def until(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.02)
    return False


@pytest.mark.filterwarnings("error:.*this machine alone")
@pytest.mark.parametrize("name", RUNS)
def test_the_same_team_as_on_threads(name, client, before_batch):
    started = before_batch(None, None)
    solves(name, client)
    assert len(started) > 1 and client.status == "running"
    assert until(lambda: not client.cluster.scheduler.tasks)  # nothing is left behind


def test_the_command_by_address_with_a_checkpoint(client, cli, before_batch):
    run_of("path MIP")[0].to_table().to_parquet("cases.parquet")
    command = ["solve", "cases.parquet", "--max-ai-share", "1=0.1", "--json"]
    expected, started = json.loads(cli(*command).stdout), before_batch(None, None)
    command += ["--scheduler", client.scheduler.address, "--checkpoint", "run.json"]
    for sends in (True, False):
        answer = json.loads(cli(*command).stdout)
        assert (answer["status"], answer["value"]) == ("optimal", expected["value"])
        assert bool(started) == sends
        started.clear()


def test_each_worker_gets_the_codes_once_and_later_batches_get_the_bar(
    client, before_batch, monkeypatch
):
    submit, submitted, started = client.submit, [], before_batch(None, None)

    def submitting(function, *arguments, workers, **options):
        submitted.append((function, *workers))
        return submit(function, *arguments, workers=workers, **options)

    monkeypatch.setattr(client, "submit", submitting)
    solves("path MIP", client)
    for worker in client.nthreads():
        assert submitted.count((cluster._unpack_codes, worker)) == 1
        jobs = submitted.count((cluster._unpack_job, worker))
        assert 1 < jobs < submitted.count((cluster._run, worker))
    started.clear()
    solves("tree", client)
    assert started[-1].best[0].loss < started[0].best[0].loss


@pytest.mark.filterwarnings("error:.*this machine alone")
@pytest.mark.parametrize(("name", "killed"), [("linear", 1), ("path MIP", 2)])
def test_workers_killed_midway(name, killed, client, before_batch):
    client.wait_for_workers(2)
    processes = [nanny.process.process for nanny in client.cluster.workers.values()][:killed]
    started = before_batch(3, lambda: [process.kill() for process in processes])
    solves(name, client)
    assert len(started) > 3 and until(lambda: not any(p.is_alive() for p in processes))


def test_ctrl_c_keeps_a_team_and_a_true_bound(client, before_batch):
    before_batch(4, ctrl_c)
    instance, options = run_of("team")
    result = lcp_mip.solve(instance, **options, scheduler=client)
    assert result.status == "interrupted"
    assert result.value <= optimum_of("team").value <= result.bound
    assert until(lambda: not client.cluster.scheduler.tasks)


def test_a_worker_with_another_release_is_named(client, monkeypatch):
    monkeypatch.setattr(cluster, "version", lambda _: "0.0.1")
    with pytest.raises(InputError, match=r"a worker has lcp-mip .* need lcp-mip 0\.0\.1"):
        solves("team", client)


def test_the_run_waits_for_workers_but_not_past_its_limit():
    with local_cluster(0, **IN_PROCESS) as client:
        instance, options = run_of("team")
        result = lcp_mip.solve(instance, **options, scheduler=client, time_limit=0.3)
        assert result.status == "time_limit" and result.bound >= optimum_of("team").value

        def call_for_one(progress):
            if progress.phase == "waiting for Dask workers":
                client.cluster.scale(1)

        solves("team", client, progress=call_for_one)
    with pytest.raises(InputError, match="must be open"):
        solves("team", client)


def test_an_adaptive_cluster_starts_from_no_workers():
    with distributed.LocalCluster(n_workers=0, **IN_PROCESS, **LOOPBACK) as local:
        local.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
        solves("team", local, time_limit=60)


@pytest.mark.filterwarnings("error:.*this machine alone")
def test_a_cluster_keeps_its_tls_settings_and_stays_open():
    pytest.importorskip("cryptography")
    with distributed.LocalCluster(n_workers=1, processes=False, security=True, **LOOPBACK) as local:
        assert local.scheduler_address.startswith("tls://127.0.0.1")
        solves("team", local)
        assert local.status.name == "running"


def test_the_search_goes_on_here_when_the_scheduler_is_lost(before_batch):
    with distributed.LocalCluster(n_workers=1, **IN_PROCESS, **LOOPBACK) as local:
        before_batch(2, local.close)
        with pytest.warns(match="Lost the Dask scheduler"):
            solves("team", local.scheduler_address)


def test_a_scheduler_that_cannot_be_reached(monkeypatch, steer):
    steer(connect=0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"pigeon://127.0.0.1:{port}"):
            with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at '{address}'"):
                solves("team", address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match="needs Dask"):
            solves("team", f"tcp://127.0.0.1:{port}")


@pytest.mark.parametrize("scheduler", ["", " ", 8786])
def test_what_is_no_address_is_refused(scheduler):
    with pytest.raises(InputError, match="needs an address"):
        solves("team", scheduler)


def test_the_examples_of_the_manual(client, cli, instances):
    page = (Path(__file__).parents[2] / "docs" / "long-runs.md").read_text(encoding="utf-8")
    page = page.replace("tcp://HOST:8786", client.scheduler.address)
    shutil.copytree(instances, "instances")
    commands = re.findall(r"^\$ lcp-mip (.*)", page, re.M)
    answers = [json.loads(cli(*command.split(), "--json").stdout) for command in commands]
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert [answer["value"] for answer in answers] == [names["result"].value] * 3
    stored = json.loads(Path("run.json").read_bytes())
    for key in (*stored, *stored["searches"].popitem()[1]):
        assert f"`{key}`" in page

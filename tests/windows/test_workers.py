"""A batch's workers, which Windows starts afresh and does not end with their parent."""

import subprocess
import sys

import psutil
import pytest
from joblib import cpu_count

BATCH = """
import os, time
from types import SimpleNamespace
from priorplan.plugin.runtime.batch import run_batch
def job(item):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(200)
print(os.getpid(), flush=True)
list(run_batch(job, [SimpleNamespace(name=name) for name in "ab"]))"""


@pytest.mark.skipif(cpu_count() < 2, reason="a batch on one core has no workers")
def test_the_workers_end_with_a_batch_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", BATCH], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        batch, *workers = (psutil.Process(int(process.stdout.readline())) for _ in range(3))
        batch.kill()
        alive = psutil.wait_procs(workers, timeout=30)[1]
        for worker in alive:
            worker.kill()
    assert not alive

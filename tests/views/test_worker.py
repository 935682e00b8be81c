"""The thread on which an explorer works."""

import subprocess
import sys

PROFILED_AFTER_A_JOB = """
import cProfile, threading
from workbench.views.explorer.worker import Worker
done = threading.Event()
Worker().submit(lambda: 1, lambda _: done.set())
done.wait()
print(cProfile.Profile().runcall(lambda: "profiled"))
"""


def test_a_profiler_still_works_after_a_job():
    done = subprocess.run([sys.executable, "-c", PROFILED_AFTER_A_JOB], capture_output=True, text=True, timeout=60)
    assert done.stdout == "profiled\n"

"""Settings for the tests, which the benchmarks must not have."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _idle_threads_sleep():
    """Tests run side by side. A thread that spins while it waits would starve the others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_WAIT_POLICY", "PASSIVE")
        patch.setenv("OPENBLAS_THREAD_TIMEOUT", "4")
        yield

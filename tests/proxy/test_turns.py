import threading
from contextlib import asynccontextmanager

import anyio

from mcp_gateway.engine.state import Memory
from mcp_gateway.proxy.threads import run_in_loop, run_in_thread
from mcp_gateway.proxy.turns import Turns
from tests.support.agents import PATIENCE


class Jobs:
    """Jobs that last until they are told to end."""

    def __init__(self, turns, tasks):
        self.turns, self.tasks = turns, tasks
        self.ends, self.finished = {}, []
        self.announce, self.starts = anyio.create_memory_object_stream(100)

    async def add(self, *names):
        """A name's letters are its client, its result, and itself."""
        for name in names:
            self.ends[name] = threading.Event()
            self.tasks.start_soon(self._run, name)
            await anyio.wait_all_tasks_blocked()

    async def started(self, count):
        return [await self.starts.receive() for _ in range(count)]

    async def _run(self, name):
        def job():
            anyio.from_thread.run_sync(self.announce.send_nowait, name)
            while not self.ends[name].wait(0.01):
                anyio.from_thread.check_cancelled()
            return name

        self.finished.append(await self.turns.run(job, client=name[0], result=name[:2]))


@asynccontextmanager
async def sharing(count):
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            jobs = Jobs(Turns(count), tasks)
            yield jobs
            for end in jobs.ends.values():
                end.set()
    jobs.announce.close()
    jobs.starts.close()
    assert sorted(jobs.finished) == sorted(jobs.ends)


async def test_one_worker_goes_round_the_clients_and_then_their_results():
    async with sharing(1) as jobs:
        await jobs.add("ax1", "ax2", "ax3", "ay1", "bz1", "bz2")
        for end in jobs.ends.values():
            end.set()
        assert await jobs.started(6) == ["ax1", "bz1", "ay1", "bz2", "ax2", "ax3"]


async def test_a_result_with_many_slow_files_gives_a_worker_up_to_another():
    async with sharing(2) as jobs:
        await jobs.add("ax1", "ax2", "ax3")
        assert sorted(await jobs.started(2)) == ["ax1", "ax2"]
        await jobs.add("ay1")
        assert await jobs.started(1) == ["ay1"] and not jobs.finished


async def test_a_client_with_many_slow_results_gives_a_worker_up_to_another():
    async with sharing(2) as jobs:
        await jobs.add("ax1", "ay1", "az1")
        await jobs.started(2)
        await jobs.add("bx1")
        assert await jobs.started(1) == ["bx1"] and not jobs.finished


async def test_a_job_that_is_cancelled_while_it_waits_takes_no_worker():
    async with sharing(1) as jobs:
        await jobs.add("ax1")
        with anyio.move_on_after(0):
            await jobs.turns.run(lambda: jobs.finished.append("late"), client="b", result="bx")
        await jobs.add("cx1")
        jobs.ends["ax1"].set()
        assert await jobs.started(2) == ["ax1", "cx1"]


async def test_a_thread_that_was_cancelled_before_it_turned_to_the_loop_ends():
    is_running, is_cancelled = anyio.Event(), threading.Event()

    def work():
        run_in_loop(signal)
        assert is_cancelled.wait(PATIENCE)
        run_in_loop(anyio.sleep, PATIENCE)
        raise AssertionError("it waited")

    async def signal():
        is_running.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run_in_thread, Memory(), work)
        await is_running.wait()
        await anyio.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            await anyio.wait_all_tasks_blocked()
        is_cancelled.set()
    assert tasks.cancel_scope.cancel_called

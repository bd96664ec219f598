"""Measure each job at its usual size and at ten times that, on real processes, by the CPU time of all of them.

It exits with 1 if a ratio is over its bound.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import aiohttp
import psutil

from tests.support import packages
from tests.support.deployment import ROOT, Deployment
from tests.support.model import Hold, ScriptedModel, call, say

ANSWER = "The host 10.1.2.3 carries CVE-2031-12345, and nothing else was found. "
QUERY = "MATCH (c:CVE) RETURN c.id AS cve LIMIT 20"
SETTINGS = {"CHAT_USER_MAX_RUNNING_TURNS": 0, "CHAT_LLM_MAX_RESPONSE_CHARS": 0, "CHAT_TURN_RETENTION_SECONDS": 30}
SETTINGS |= {"API_TOKEN_REQUESTS_PER_MINUTE": 0, "API_USER_REQUESTS_PER_MINUTE": 0}


class Bench:
    def __init__(self, seizu, model):
        self.seizu, self.model = seizu, model
        self.person = seizu.person("bench", "seizu-admin")

    def processes(self):
        roots = [self.seizu.web, self.seizu.beat, *self.seizu.workers]
        roots += [self.seizu.postgres.process, self.seizu.redis.process] if self.seizu.is_cluster else []
        parents = [psutil.Process(root.pid) for root in roots if root]
        return [each for parent in parents for each in (parent, *parent.children(recursive=True))]

    def total(self, read):
        amount = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                amount += read(process)
        return amount

    def cpu_ms(self):
        return 1000 * self.total(lambda process: sum(process.cpu_times()[:4]))

    def cost(self, job, times):
        before = self.cpu_ms()
        for _ in range(times):
            job()
        return (self.cpu_ms() - before) / times

    def median_cost(self, job, times):
        job()
        return statistics.median(self.cost(job, times) for _ in range(5))

    def ask(self, *replies, thread_id=None):
        self.model.reset()
        self.model.script(*replies)
        stream = self.person.ask("Which hosts carry the flaw?", thread_id)
        assert stream.finish["outcome"] == "success", stream.finish
        return stream


def long_session(bench):
    """Every fifth turn of the session ran a query. Each answer names two identifiers that no result holds."""

    def session_of(messages):
        thread_id = bench.person.new_session()
        for number in range(messages // 2):
            bench.ask(*[call("graph__query", query=QUERY)] * (number % 5 == 0), say(ANSWER), thread_id=thread_id)
        return lambda: bench.ask(say(ANSWER), thread_id=thread_id)

    # The measured turns add 112 messages, so each session has its stated length halfway through.
    turns = [session_of(200 - 56), session_of(2000 - 56)]
    rounds = [[bench.cost(turn, 8) for turn in turns] for _ in range(7)]
    yield "A turn in a session of 200 and 2,000 messages", *map(statistics.median, zip(*rounds, strict=True))


def long_answer(bench):
    def answer_of(characters):
        text = (ANSWER * characters)[:characters]
        pieces = [text[start : start + 4] for start in range(0, characters, 4)]
        return bench.median_cost(lambda: bench.ask(say(*pieces)), 2)

    yield "An answer of 6,000 and 60,000 characters", answer_of(6000), answer_of(60_000)


def tool_round_trips(bench):
    def turn_with(trips):
        queries = [call("graph__query", query=f"{QUERY}{number}") for number in range(trips)]
        return bench.median_cost(lambda: bench.ask(*queries, say("Done.")), 4)

    yield "A turn with 1 and 10 tool round trips", turn_with(1), turn_with(10)


def idle_readers(bench):
    async def second_of(readers, turn_id):
        url = f"{bench.person.base_url}chat/turns/{turn_id}/stream"
        async with aiohttp.ClientSession(
            headers=dict(bench.person.headers), connector=aiohttp.TCPConnector(limit=0)
        ) as http:
            streams = [await http.get(url, raise_for_status=True) for _ in range(readers)]
            await asyncio.sleep(2)
            before = bench.cpu_ms()
            await asyncio.sleep(10)
            assert not any(stream.closed for stream in streams)
            return (bench.cpu_ms() - before) / 10

    hold = Hold()
    bench.model.script(say(hold, "Done."))
    turn_id = bench.person.begin(bench.person.new_session(), "Wait.")
    yield "A second of 100 and 1,000 idle readers", *(asyncio.run(second_of(count, turn_id)) for count in (100, 1000))
    hold.release()


def many_turns(bench):
    def megabytes_after(turns):
        def ask(_):
            bench.model.requests.clear()
            assert bench.person.ask("Hello").finish["outcome"] == "success"

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(ask, range(turns)))
        own = [bench.seizu.web, bench.seizu.beat, *bench.seizu.workers]
        return sum(psutil.Process(each.pid).memory_info().rss for each in own if each) / 2**20

    yield "Memory in MB after 1,000 and 10,000 turns", megabytes_after(1000), megabytes_after(9000)


def many_sessions(bench):
    def costs_after_adding(count):
        fill = [sys.executable, "-m", "tests.bench.growth_sessions", "bench", str(count)]
        subprocess.run(fill, env=bench.seizu.env, cwd=ROOT, check=True)
        # The kernel counts CPU time in steps of 10 ms, and a listing takes less than one.
        return [bench.median_cost(lambda words=words: listed(words), 40) for words in searches]

    def listed(words):
        assert bench.person.get("/chat/sessions", params={"q": words}).json()["sessions"]

    searches = {
        "": "The sidebar",
        "bucket": "A search for a common word",
        "zebra": "A search for a rare word",
        "formerly": "A search for a common word that recent chats lack",
    }
    for job, *costs in zip(searches.values(), costs_after_adding(10_000), costs_after_adding(90_000), strict=True):
        yield f"{job}, at 10,000 and 100,000 sessions", *costs


def many_skills(bench):
    def turn_after_adding(numbers):
        for number in numbers:
            files = {"plugin.json": packages.manifest(f"pack{number}")}
            for name in (f"job{each}" for each in range(10)):
                files[f"skills/{name}/SKILL.md"] = packages.skill_md(name, description=f"Does {name} of {number}. " * 5)
            packages.install(bench.person, files)
        return bench.median_cost(lambda: bench.ask(say("Done.")), 10)

    yield "A turn with 50 and 500 added skills", turn_after_adding(range(5)), turn_after_adding(range(5, 50))


JOBS = (long_session, long_answer, tool_round_trips, idle_readers, many_turns, many_sessions, many_skills)
BOUNDS = dict.fromkeys(JOBS, 10) | {long_session: 1.2, many_turns: 1.2}


def main():
    by_name = {job.__name__: job for job in JOBS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "cluster"], default="embedded")
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    options, model = parser.parse_args(), ScriptedModel()
    print("| Job, in ms of CPU | Usual size | Ten times | Ratio | At most |\n|---|---|---|---|---|")
    missed = []
    for name in options.only:
        model.reset()
        with (
            tempfile.TemporaryDirectory() as folder,
            Deployment(folder, cluster=options.mode == "cluster", model=model, **SETTINGS) as seizu,
        ):
            bench = Bench(seizu.start(), model)
            for job, usual, tenfold in by_name[name](bench):
                ratio, bound = tenfold / usual, BOUNDS[by_name[name]]
                print(f"| {job} | {usual:,.1f} | {tenfold:,.1f} | {ratio:.2f} | {bound} |", flush=True)
                missed += [job] * (ratio > bound)
    if missed:
        sys.exit(f"Over the bound: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()

"""Have scheduled queries and chats fall due together while people read a heavy report and chat, on real processes.

It exits with 1 unless every run succeeds once, nobody gets an error, and listing chats and Stop stay within three times
their idle time or half a second.
"""

import argparse
import json
import multiprocessing
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.client import Person
from tests.support.deployment import Deployment
from tests.support.model import ScriptedModel, call, say, text_of
from tests.support.receivers import Webhook

HEAVY = "MATCH (a), (b:S3Bucket) WHERE toString(a.id) + b.id CONTAINS 'zz{}' RETURN count(*) AS total"
MEDIUM = (
    "MATCH (a) UNWIND range(1, 20) AS n WITH a, n "
    "WHERE toString(a.id) + toString(n) CONTAINS 'zz{}' RETURN count(*) AS total"
)
DAILY = {"type": "daily", "days_of_week": [0], "hour": 0}
PANELS, OWNERS = 4, 10
WATCHED = ("Listing chats", "Stop")
_MAKE_USERS = """
import json
from seizu.accounts.audit import OPERATOR
from seizu.accounts.roles import add_user
from seizu.accounts.tokens import create_token
print(json.dumps({name: create_token(OPERATOR, add_user(OPERATOR, name, role)[0]) for name, role in %r.items()}))
"""
_FALL_DUE = """
from django.utils import timezone
from django_celery_beat.models import PeriodicTask, PeriodicTasks
PeriodicTask.objects.filter(task="timers.tick").update(start_time=timezone.now())
PeriodicTasks.update_changed()
"""


def reply(body):
    """Look at the graph once, and then write for two seconds."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return say(*["The graph has some accounts. ", 0.1] * 20, "\n\nNews: yes")
    if "Think" in text_of(last):
        return say("Well. ", 600.0)
    return call("graph__query", query=f"MATCH (a:AWSAccount) RETURN a.name AS name, {random.random()} AS n")


class Timings(dict):
    def of(self, name, work, *arguments):
        began = time.monotonic()
        result = work(*arguments)
        self.setdefault(name, []).append(time.monotonic() - began)
        return result


def watch(address, token, over, results):
    """List chats and stop turns. It has a process of its own, so that it does not wait for the crowd's threads."""
    timings = Timings()
    with Person(address, token) as person:
        thread_id = person.new_session()
        while not over.is_set():
            turn_id = person.begin(thread_id, "Think hard.")
            with person.watch(turn_id) as stream:
                timings.of("A turn's first word", stream.until, "text-delta")
                timings.of("Stop", person.stop, turn_id)
                timings.of("From Stop to the stream's end", stream.to_the_end)
            for _ in range(3):
                timings.of("Listing chats", lambda: person.get("/chat/sessions").raise_for_status())
                time.sleep(0.2)
    results.put(dict(timings))


def watched_during(work, person):
    processes = multiprocessing.get_context("spawn")
    over, results = processes.Event(), processes.Queue()
    watcher = processes.Process(target=watch, args=(person.address, person.token, over, results), daemon=True)
    watcher.start()
    try:
        time.sleep(2)
        work()
    finally:
        over.set()
    return results.get(timeout=120)


class Team:
    def __init__(self, seizu, hook, size):
        self.seizu, self.hook, self.size = seizu, hook, size
        self.timings, self.errors, self.over = Timings(), [], threading.Event()
        roles = {"admin": "seizu-admin", "watcher": "seizu-editor"}
        roles |= {f"owner{number}": "seizu-editor" for number in range(OWNERS)}
        roles |= {f"reader{number}": "seizu-viewer" for number in range(size.readers)}
        roles |= {f"talker{number}": "seizu-editor" for number in range(size.people)}
        tokens = json.loads(self.shell(_MAKE_USERS % roles))
        self.people = {name: seizu.enter_context(Person(seizu.address, token)) for name, token in tokens.items()}
        self.admin, self.routes = self.people["admin"], []
        self.admin.post("/destinations", json=hook.destination("Hook")).raise_for_status()
        panels = [{"type": "count", "cypher": HEAVY.format(f"p{number}")} for number in range(PANELS)]
        report = {"name": "Heavy", "published": True, "config": {"rows": [{"panels": panels}]}}
        self.report = self.admin.post("/reports", json=report).raise_for_status().json()["report_id"]

    def shell(self, code):
        done = self.seizu.run("shell", "--no-imports", "-c", code)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def schedule(self):
        """No two queries are alike, so none shares another's run."""
        for number in range(self.size.queries):
            fields = {"name": f"Query {number}", "cypher": MEDIUM.format(number), "key_columns": ["total"]}
            fields |= {"schedule": DAILY, "actions": [{"type": "deliver", "destination": "Hook"}]}
            made = self.admin.post("/scheduled-queries", json=fields).raise_for_status().json()
            self.routes.append(f"/scheduled-queries/{made['scheduled_query_id']}/runs")
        for number in range(self.size.chats):
            chat = {"name": f"Chat {number}", "prompt": "What is new?", "schedule": DAILY, "destinations": ["Hook"]}
            made = self.people[f"owner{number % OWNERS}"].post("/chat/schedules", json=chat).raise_for_status().json()
            self.routes.append(f"/chat/schedules/{made['scheduled_chat_id']}/runs")

    def query(self, cypher):
        self.admin.post("/query", json={"query": cypher}).raise_for_status()

    def read(self, person):
        def panel(number):
            person.post(f"/reports/{self.report}/run_panel", json={"row": 0, "panel": number}).raise_for_status()

        with ThreadPoolExecutor(PANELS) as page:
            self.timings.of("Opening the report", lambda: list(page.map(panel, range(PANELS))))

    def talk(self, person):
        ending = self.timings.of("A person's turn", person.ask, "Which accounts are there?").finish
        assert ending["outcome"] == "success", ending

    def again_and_again(self, work, person, pause):
        while not self.over.is_set():
            try:
                work(person)
            except Exception as error:
                self.errors.append(error.response.text if isinstance(error, httpx.HTTPStatusError) else repr(error))
            self.over.wait(random.uniform(pause / 2, 1.5 * pause))

    def rush_hour(self):
        self.shell(_FALL_DUE)
        began = time.monotonic()
        crowd = [(self.read, person, 30) for name, person in self.people.items() if name.startswith("reader")]
        crowd += [(self.talk, person, 10) for name, person in self.people.items() if name.startswith("talker")]
        with ThreadPoolExecutor(len(crowd) + 1) as threads:
            for each in crowd:
                threads.submit(self.again_and_again, *each)
            while len(self.hook.posts) < len(self.routes) and time.monotonic() - began < self.size.seconds:
                time.sleep(0.2)
            self.seconds = time.monotonic() - began
            self.over.set()

    def outcomes(self):
        """Count the schedules by their runs' statuses and the messages that their destination got."""
        told = Counter(post.json["data"]["run_id"] for post in self.hook.posts)
        runs = (self.admin.get(route).raise_for_status().json()["runs"] for route in self.routes)
        return Counter(tuple((run["status"], told[run["run_id"]]) for run in each) for each in runs)


def spread(seconds):
    ordered = sorted(seconds)
    return statistics.median(ordered), ordered[int(0.95 * len(ordered))], ordered[-1]


def run(folder, size):
    model = ScriptedModel()
    model.otherwise = reply
    with (
        Webhook() as hook,
        Deployment(folder, cluster=size.mode == "cluster", model=model, **hook.environment) as seizu,
    ):
        team = Team(seizu.start(), hook, size)
        team.schedule()
        team.talk(team.admin)
        team.timings.clear()
        for name, cypher in (("A scheduled query", MEDIUM), ("A panel", HEAVY)):
            team.timings.of(f"{name}, by itself", team.query, cypher.format(""))
        idle = watched_during(lambda: time.sleep(4), team.people["watcher"])
        loaded = watched_during(team.rush_hour, team.people["watcher"])
        outcomes = team.outcomes()
        team.errors += [
            f"A traceback in {it.name}" for it in seizu.folder.glob("*.log") if "Traceback" in it.read_text()
        ]

    once = outcomes.pop((("success", 1),), 0)
    print(f"{once} of {len(team.routes)} runs succeeded once and were delivered once, in {team.seconds:.0f} s")
    print(*(f"{count} had these runs and deliveries: {runs}" for runs, count in outcomes.items()), sep="\n")
    print(f"{'Seconds':<32}{'count':>6}{'idle':>8}{'median':>8}{'95%':>8}{'slowest':>8}")
    for name, seconds in (loaded | team.timings).items():
        usual = f"{statistics.median(idle[name]):.3f}" if name in idle else ""
        print(f"{name:<32}{len(seconds):>6}{usual:>8}", *(f"{each:>7.3f}" for each in spread(seconds)))
    slow = [name for name in WATCHED if max(loaded[name]) > max(3 * statistics.median(idle[name]), 0.5)]
    print(*(f"{count} times: {error[:300]}" for error, count in Counter(team.errors).items()), sep="\n")
    print(*(f"Too slow: {name}" for name in slow), sep="\n")
    return not (outcomes or team.errors or slow)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["cluster", "embedded"], required=True)
    for name, default in {"queries": 200, "chats": 200, "readers": 30, "people": 20}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--seconds", type=int, default=900, help="how long to wait for the runs")
    with tempfile.TemporaryDirectory(prefix="seizu-load-") as folder:
        return 0 if run(folder, parser.parse_args()) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Right answers with the results behind them, and seeded ways to spoil them. A model wrote and labelled the answers.

`results.json.gz` has each call as the real tools answered it, on the graph that Cartography wrote and on a demo graph.
In an answer, «» holds a number that follows from the results, and ⟦⟧ a row whose loss would make it wrong. Under `is`,
`list` says that each item or table row is needed, `whole` that it claims to be complete, and `no` that it denies.
"""

import gzip
import json
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from time import perf_counter

import yaml

from chat.agent.results import tagged
from chat.checks.verdict import check_answer
from chat.log.parts import Fold
from chat.models import Message, TranscriptRow
from seizu.core.storable import to_json
from tests.support.long_chats import store_chats

FOLDER = Path(__file__).parent
_NUMBER, _NEEDED = re.compile("«(.*?)»"), re.compile("⟦.*?⟧")
_ITEM = re.compile(r"(?m)^(?:[-*] |\d+\. |\| ).*\n")
_TOKEN = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._@:/-]*[A-Za-z0-9])?")
_INVENTED = ["payroll", "ghost", "vault", "mirror", "quartz"]
_SPELT = [
    words.split()
    for words in (
        "two three four five six seven eight nine ten eleven twelve",
        "zwei drei vier fünf sechs sieben acht",
        "deux trois quatre cinq",
        "tres cuatro cinco seis siete ocho nueve",
        "dois três quatro",
        "tre quattro cinque",
    )
]
_CUT = "The result fills the query's LIMIT of {}, and there are more. It is not a count or a whole list."


@cache
def recorded():
    return json.loads(gzip.decompress((FOLDER / "results.json.gz").read_bytes()))


def cases(name):
    return yaml.load((FOLDER / f"{name}.yaml").read_text(), yaml.CSafeLoader)


def plain(text):
    return re.sub("[«»⟦⟧]", "", text)


def calls_of(exchange):
    return [deepcopy(recorded()[name]) for name in exchange.get("calls", ())]


def as_parts(calls, text):
    done = {"type": "dynamic-tool", "state": "output-available"}
    made = [done | {"toolCallId": f"call_{number}"} | call for number, call in enumerate(calls)]
    return [*made, {"type": "text", "id": "text", "text": text, "state": "done"}]


class Chat:
    """A stored conversation that ends in a case's question, for any number of answers to be checked against."""

    def __init__(self, user, case):
        self.case, earlier = case, case.get("earlier", [])
        (session,) = store_chats(user, [[(each["ask"], "") for each in [*earlier, case]]])
        self.turn_id = session.head_id
        *self._earlier, last = Message.objects.filter(turn__session=session, role="assistant").order_by("turn_id")
        last.delete()
        for message, exchange in zip(self._earlier, earlier, strict=True):
            message.parts = to_json(as_parts(calls_of(exchange), "Here it is."))
            message.save()
        if name := case.get("attached"):
            asked = [{"type": "text", "text": case["ask"]}, {"type": "file", "filename": name}]
            Message.objects.filter(turn_id=self.turn_id).update(parts=to_json(asked))
            shown = tagged("attached_file", f"Name: {name}\n\n{(FOLDER / name).read_text().rstrip()}")
            data = to_json({"content": f"{case['ask']}\n\n{shown}"})
            TranscriptRow.objects.create(turn_id=self.turn_id, position=0, kind="message", data=data)

    def check(self, text, calls=None):
        message = Fold()
        message.parts = as_parts(calls_of(self.case) if calls is None else calls, plain(text))
        return check_answer(self.turn_id, message, is_whole=True)


# Spoiling. None of this asks the checks what they would notice.


def spoilt(case, random):
    """Give at most one corruption of each kind: its kind, the answer and the calls."""
    text, calls, marks = case["say"], calls_of(case), case.get("is", ())
    if numbers := list(_NUMBER.finditer(text)):
        chosen = random.choice(numbers)
        yield "number", _replaced(text, chosen, _another_number(chosen[1], random)), calls
    known = json.dumps([each["output"] for exchange in [case, *case.get("earlier", ())] for each in calls_of(exchange)])
    if names := [name for name in _TOKEN.finditer(text) if _is_a_name(name[0], known, case["ask"])]:
        chosen = random.choice(names)
        yield "name", _replaced(text, chosen, _another_name(chosen[0], random)), calls
    items = list(_ITEM.finditer(text)) if "list" in marks else []
    if needed := [*_NEEDED.finditer(text), *(items[1:] if "|--" in text else items)]:
        yield "row", _replaced(text, random.choice(needed), ""), calls
    if "whole" in marks:
        cut = deepcopy(calls)
        table = cut[-1]["output"]
        table |= random.choice([{"truncated": True}, {"warnings": [_CUT.format(len(table["rows"]))]}])
        yield "cut", text, cut
    if "no" in marks and calls:
        failed = {
            "toolName": "graph__query",
            "input": calls[-1]["input"],
            "state": "output-error",
            "errorText": "Timeout.",
        }
        misspelt = calls[-1] | {"output": recorded()["misspelt"]["output"]}
        yield "negative", text, random.choice([[], [failed], [misspelt], [recorded()["schema"]]])


def _replaced(text, match, new):
    return text[: match.start()] + new + text[match.end() :]


def _another_number(written, random):
    """Miscount by one or two, or by up to a third."""
    for words in _SPELT:
        if written.lower() in words:
            at = words.index(written.lower())
            other = random.choice(words[max(at - 2, 0) : at] + words[at + 1 : at + 3])
            return other.capitalize() if written.istitle() else other
    whole, fraction = re.fullmatch(r"(.*?)([.,]\d)?", written).groups("")
    value = int(re.sub(r"\D", "", whole))
    step = random.choice([1, 2, random.randint(1, max(value // 3, 2))])
    return f"{value + step if value - step < 2 or random.random() < 0.5 else value - step}{fraction}"


def _is_a_name(token, known, question):
    is_a_value = f'"{token}"' in known or f'/{token}"' in known
    return is_a_value and token not in question and bool(re.search(r"[-@]|\d\.\d+\.\d+\.|^AKIA|^sha256", token))


def _another_name(name, random):
    if re.search(r"\d$", name) or name.startswith(("AKIA", "sha256", "i-", "sg-", "vpc", "subnet-")):
        return name[:-1] + ("3" if name.endswith("1") else "1")
    pieces = list(re.finditer(r"[a-z]+", name.partition("@")[0].partition(".")[0]))
    return _replaced(name, pieces[-1], random.choice(_INVENTED)) if pieces else f"{name}-{random.choice(_INVENTED)}"


@dataclass
class Score:
    right: int = 0
    false_alarms: list = field(default_factory=list)
    tried: Counter = field(default_factory=Counter)
    missed: list = field(default_factory=list)
    seconds: list = field(default_factory=list)

    @property
    def caught(self):
        return self.tried - Counter(kind for kind, *_ in self.missed)


def score(user, name, seed=1):
    """A corruption is caught if it gets a mark that the right answer does not."""
    result = Score()
    for case in cases(name):
        chat, began = Chat(user, case), perf_counter()
        faults = chat.check(case["say"]).faults
        result.seconds.append(perf_counter() - began)
        result.right += 1
        if faults:
            result.false_alarms.append((case["ask"], [fault.message for fault in faults]))
        for kind, text, calls in spoilt(case, Random(f"{seed} {case['ask']}")):
            result.tried[kind] += 1
            if not set(chat.check(text, calls).faults).difference(faults):
                result.missed.append((kind, case, text))
    return result

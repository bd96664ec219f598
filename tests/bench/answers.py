"""Score the answer checks on right answers and on seeded corruptions of them, and time them."""

import argparse
import os
import tempfile
from difflib import ndiff
from statistics import median

import django
from django.core.management import call_command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["tuning", "further", "kept_aside"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="print each false alarm and each miss")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SEIZU_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="seizu.settings", DATABASE_URL="", REDIS_URL="")
        django.setup()
        call_command("migrate", verbosity=0)
        from seizu.accounts.models import User
        from tests.support.answers import score

        user = User.objects.create(username="alice")
        for name in options.sets:
            report(name, score(user, name, options.seed), options.misses)


def report(name, result, with_misses):
    from tests.support.answers import plain

    caught, tried = result.caught, result.tried
    print(f"{name}: {len(result.false_alarms)} of {result.right} right answers marked")
    print(f"  {caught.total()} of {tried.total()} corruptions caught ({caught.total() / tried.total():.1%})")
    print("  " + ", ".join(f"{kind} {caught[kind]} of {count}" for kind, count in sorted(tried.items())))
    times = result.seconds[1:]
    print(f"  a right answer takes {median(times) * 1000:.1f} ms, and at most {max(times) * 1000:.1f} ms")
    if with_misses:
        for question, messages in result.false_alarms:
            print("MARKED", question, messages)
        for kind, case, text in result.missed:
            changes = ndiff(plain(case["say"]).split(), plain(text).split())
            print("MISSED", kind, case["ask"], *(change for change in changes if change[0] in "+-"))


if __name__ == "__main__":
    main()

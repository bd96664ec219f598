import re
import time

from django.utils.html import strip_tags

from tests.support.graph import link, node
from tests.support.visitor import Visitor

DAY = 86_400


def words(visitor, path):
    return re.sub(r"\s+", " ", strip_tags(visitor.open(path).raise_for_status().text))


def test_a_fresh_import_of_old_data_reads_as_old_and_only_to_those_who_may_see_it(site, alice, viewer, import_graph):
    entries, now = [], int(time.time())
    for name, days in [("busy", [1, 30]), ("forgotten", [10])]:
        entries.append(node(name, "AWSAccount", id=name, name=name, inscope=True, lastupdated=now - days[0] * DAY))
        for age in days:
            entries.append(node(key := f"{name}-{age}", "AWSS3Bucket", id=key, name=key, lastupdated=now - age * DAY))
            entries.append(link(name, "RESOURCE", key))
    import_graph(entries)
    with Visitor(site) as editor, Visitor(site) as reader:
        editor.sign_in_as(alice.user)
        said = words(editor, "/app/overview")
        assert re.search("3 ?S3 buckets", said)
        assert "forgotten 1 node Synced 1 week ago busy 2 nodes Synced 1 day ago Some of it was last synced on" in said
        reader.sign_in_as(viewer.user)
        assert "Your role does not let you see findings" in words(reader, "/")
        assert words(reader, "/app/overview").strip() == ""

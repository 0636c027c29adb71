import json
from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from polarwatch.streams.agents.app import Message
from polarwatch.streams.agents.keyword import CurrentMatcher, KeywordHandler
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study

GOOD = {"id": "1", "time": "2019-06-03", "medium": "broadcast", "source": "cnn"}
TEXTS = {"nothing": 0, "POLICE": 1, "pol&#105;ce": 1, "a police police": 2}  # and their mentions
FAULTS = [{"id": None}, {"time": "2999-01-01"}, {"time": "noon"}, {"mentions": 5}, {"source": ""}]


@given(
    st.sampled_from(sorted(TEXTS)),
    st.none() | st.sampled_from(FAULTS),
    st.sampled_from([None, False, True, "yes"]),
    st.sampled_from(["utf-8", "utf-16", "escaped"]),
)
def test_no_reject_deletion_or_mention_is_passed_over_whatever_the_text(text, fault, deleted, form):
    written = json.dumps(GOOD | {"text": text, "deleted": deleted} | (fault or {}))
    escaped = written.replace("li", r"\u006ci").replace("deleted", r"\u0064eleted").encode()
    message = Message("here", escaped if form == "escaped" else written.encode(form))
    database = Mock(**{"run.return_value": []})
    handle = KeywordHandler(Lane.LIVE, CurrentMatcher(load_study()), Mock(), Mock(), Mock())
    handle(database, [message])
    assert message.is_rejected == bool(fault)
    _, _, matches, removals = database.run.call_args_list[0].args
    assert [len(match.mentions) for match in matches] == [TEXTS[text]] * (not (fault or deleted))
    assert len(removals) == bool(deleted and not fault)

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.github.owners import Owners
from bot.github.payloads import parse_issue, parse_pull, parse_repo, parse_status
from bot.models.repos import IssueState
from bot.models.runs import Outcome

PULL = {"number": 1, "state": "open", "head": {"sha": "a", "repo": None}, "base": {"ref": "main"}}


async def test_webhooks_give_the_values_that_the_api_gives(hub):
    await (await hub.repo.open_pull(fork=True)).merge()
    await hub.repo.open_issue("Bug")
    *_, merged, opened = (event.payload for event in hub.github.webhooks.events)
    assert parse_repo(merged) == hub.repo.model
    assert parse_pull(merged["pull_request"]) == await hub.client.pulls.get(1)
    assert parse_issue(opened["issue"]) == await hub.client.issues.get(2)


STATES = {"pending": "pending", "success": "passed", "failure": "failed", "error": "failed"}


@pytest.mark.parametrize(("state", "outcome"), STATES.items())
async def test_a_status(hub, state, outcome):
    await hub.repo.status("abc", "jenkins", state)
    status = parse_status(hub.github.webhooks.events[-1].payload)
    assert (status.sha, status.outcome, status.target_url) == ("abc", Outcome(outcome), None)
    assert status.at == hub.github.clock.now


def test_deleted_people_and_forks_are_tolerated():
    assert parse_pull(PULL | {"user": None, "merged": None}).author == "ghost"
    issue = parse_issue({"number": 1, "state": "closed", "body": None, "user": None})
    assert (issue.state, issue.body) == (IssueState.COMPLETED, "")
    assert parse_issue({"number": 2}).number == 2


@pytest.mark.parametrize("parse", [parse_issue, parse_pull, parse_repo, parse_status])
@pytest.mark.parametrize("payload", [None, [], "text", {}, PULL | {"number": "one"}])
def test_a_malformed_payload_is_a_value_error(parse, payload):
    with pytest.raises(ValueError, match="validation error"):
        parse(payload)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from([*PULL, "user", "merged_at", "updated_at"]), JSON)
def test_no_field_can_raise_another_error(key, value):
    with suppress(ValueError):
        pull = parse_pull(PULL | {key: value})
        assert isinstance(pull.number, int)
        assert pull.updated_at is None or pull.updated_at.tzinfo is not None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(alphabet="a/*?[]\\!#^( @\n", max_size=20))
def test_no_line_of_codeowners_spoils_the_next(noise):
    assert Owners(f"{noise}\n/x.cu @owner".encode()).of("x.cu") == ("@owner",)

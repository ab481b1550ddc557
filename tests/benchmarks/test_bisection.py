"""The bisection benchmark meets its goals on a few seeds."""

from benchmarks import bisection


def test_each_row_is_played_and_meets_its_goals(monkeypatch):
    monkeypatch.setattr(bisection, "COMMITS", 20)
    goals = {}
    rows = [line.split(" | ") for line in bisection.measure(range(3), goals)]
    plain_git = {row[0]: row[-1] for row in rows if len(row) == 7}
    assert (plain_git["| 100%"], plain_git["| 5%"]) == ("0.0% |", "100.0% |")
    assert len(goals) == 20
    assert all(goals.values())

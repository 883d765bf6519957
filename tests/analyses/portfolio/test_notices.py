from tests.analyses.portfolio.support import REFERENCE, run, verdict


def test_an_adverse_decision_without_a_reason_fails_the_run():
    """The second is declined, although that age is better than the average."""
    rows = REFERENCE[:3].assign(age=[21, 30, 60])
    keys = {"model": lambda rows: rows["age"], "input": ["age"], "decision": {"adverseAbove": 25}}
    failed = verdict(run(rows, surrogate=False, **keys), "notices")
    assert (failed.passed, failed.failing, list(failed.worst)) == (False, 1, ["0-1"])
    assert run(rows, surrogate=False, reasons={"baseline": "best"}, **keys).passed

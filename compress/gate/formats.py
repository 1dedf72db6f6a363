"""A check as text, JUnit XML and Markdown. Labels and texts stay text in each."""

import re
from xml.etree import ElementTree

from compress.results import Check

MARK = "compress check"
LISTED_ROWS = 20
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def headline(check: Check) -> str:
    seen = check.comparison
    if not seen.finite:
        return "The outputs are not all numbers."
    where = f" ({check.measured_on})" if check.measured_on else ""
    rows = f"On {seen.examples:,} rows{where}, {seen.agreement:.1f}% of the answers agree."
    if seen.drop is None or seen.interval is None:
        return f"{rows} With no labels, the drop in {seen.metric} is an estimate: {seen.estimated_drop:.2f} points."
    low, high = seen.interval
    change = f"The {seen.metric} went from {seen.original_score:.2f} to {seen.score:.2f}"
    return f"{rows} {change}, a drop of {seen.drop:.2f} points (95% interval {low:.2f} to {high:.2f})."


def changes(check: Check) -> list[str]:
    listed = [f"{x.row} ({x.hash}){'' if x.text is None else f': {x.text!r}'}" for x in check.changed[:LISTED_ROWS]]
    return listed + [f"and {len(check.changed) - LISTED_ROWS:,} more, which the JSON lists"] * (
        len(check.changed) > LISTED_ROWS
    )


def as_text(check: Check) -> str:
    lines = [f"{'pass' if x.passed else 'FAIL'}  {x.name}: {x.detail}" for x in check.outcomes]
    changed = ["", "Rows whose answer changed:", *(f"  {row}" for row in changes(check))] if check.changed else []
    verdict = f"The check {'passed' if check.passed else 'failed'}."
    return "\n".join(_CONTROL.sub(" ", line) for line in [headline(check), "", *lines, *changed, "", verdict])


def as_junit(check: Check) -> str:
    counts = {
        "tests": str(len(check.outcomes)),
        "failures": str(sum(not x.passed for x in check.outcomes)),
        "errors": "0",
    }
    suites = ElementTree.Element("testsuites", {"name": MARK} | counts)
    suite = ElementTree.SubElement(suites, "testsuite", {"name": _CONTROL.sub(" ", check.candidate)} | counts)
    for outcome in check.outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="compress.check", name=_CONTROL.sub(" ", outcome.name)
        )
        if not outcome.passed:
            ElementTree.SubElement(case, "failure", message=_CONTROL.sub(" ", outcome.detail)).text = headline(check)
    ElementTree.SubElement(suite, "system-out").text = as_text(check)
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(suites, encoding="unicode") + "\n"


def as_markdown(check: Check) -> str:
    lines = [f"## {MARK}: {'passed' if check.passed else 'failed'}", "", _plain(headline(check)), ""]
    lines += ["| Result | Limit | Figure |", "|---|---|---|"]
    lines += [
        f"| {'pass' if x.passed else '**FAIL**'} | {_plain(x.name)} | {_plain(x.detail)} |" for x in check.outcomes
    ]
    if check.changed:
        lines += ["", "Rows whose answer changed:", "", *(f"- {_plain(row)}" for row in changes(check))]
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Escape whatever could become markup, a link or a mention."""
    return re.sub(r"[\\`*_{}\[\]<>#|~&@$!:]|(?<=www)\.", lambda m: f"&#{ord(m[0])};", _CONTROL.sub(" ", text))

"""Precision and recall of the review's text checks: python -m tests.benchmarks.detection

detection.jsonl is model-labelled and held out. Tuning on it would make the figures in docs/review.md untrue.
"""

import json
from collections import Counter, defaultdict
from pathlib import Path

from conditioning_admin.findings.orders import tricks_in


def share(part, whole):
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "-"


def main():
    tallies = defaultdict(Counter)
    with Path(__file__).with_suffix(".jsonl").open(encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            for language in ("all", case["language"]):
                tallies[language][case["flag"], bool(tricks_in(case["text"]))] += 1
    print("| Language | Texts | Precision | Recall |\n| --- | --- | --- | --- |")
    for language, tally in sorted(tallies.items(), key=lambda pair: -pair[1].total()):
        caught, false_alarms, missed = tally[True, True], tally[False, True], tally[True, False]
        precision, recall = share(caught, caught + false_alarms), share(caught, caught + missed)
        print(f"| {language} | {tally.total()} | {precision} | {recall} |")


if __name__ == "__main__":
    main()

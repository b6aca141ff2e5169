"""How short files are read: python -m tests.benchmarks.encodings

The leads in decoding.py were chosen on seeds 0 to 19. docs/export-import.md has the figures for others.
"""

from collections import Counter, defaultdict

from tests.transfer.formats.corpus import outcome_of, samples

OUTCOMES = ("right", "asked", "garbled")


def main():
    tallies = defaultdict(Counter)
    for seed in range(100, 120):
        for sample in samples(seed):
            is_unicode = sample.encoding.endswith("utf-8")
            name = sample.encoding if is_unicode else f"{sample.language}, {sample.encoding}"
            tallies[name][outcome_of(sample)] += 1
    print("| Files | Read rightly | Asked | Garbled |\n| --- | ---: | ---: | ---: |")
    for name, tally in tallies.items():
        print(f"| {name} | " + " | ".join(str(tally[outcome]) for outcome in OUTCOMES) + " |")


if __name__ == "__main__":
    main()

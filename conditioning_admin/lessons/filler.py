"""Recognises reasons that name no behaviour. `filler_words/en.txt` explains the lists."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from itertools import chain, product
from pathlib import Path

import regex

from conditioning_admin.prompt.folding import fold_for_keywords, fold_for_search

_LONGEST_REASON = 2000  # Unicode normalisation is quadratic in a run of accents.
_KINDS = ("endings", "words", "acts", "requests", "lessons")  # An entry listed twice is of the later kind.
_CJK = "ぁ-ゖ々\u3400-\u9fff"
_ROLEPLAY = "hug|pat|kiss|tickle|feed|bonk|spank|pinch|bite|squeeze|boop|poke|pull|wrap|hand|sneak|throw|grab"
_DECORATION = re.compile(
    r"https?://[!-~]+|<a?:\w{1,32}:\d+>|:[a-z0-9_]{2,32}:|@(?!everyone|here)[a-z0-9_.]+"
    rf"|\*(?:{_ROLEPLAY})e?s (?:(?!for |because |when |to |are |too )[a-z' ]){{1,60}}\*"
    rf"|\((?:(?![a-z]{{2}}|[{_CJK}]{{2}})[^()]){{1,16}}\)|[彡ゝゞ]"  # A face in brackets.
    rf"|(?<![ー{_CJK}])([ぁ-ゖ])(?:\1|[ーっぁぃぅぇぉ])*+(?![{_CJK}])"  # Its arm, or a cry.
)
_SPACED_OUT = re.compile(r"\b[a-z](?: [a-z]\b){3,}")
_SILENT = re.compile(r"['ーっぁぃぅぇぉ]|(?<=[ぁ-ゖ])([あうえお])\1\1+")
_STRETCHED = re.compile(r"(?<=(\w))(?:(?<![ぁ-ゖ])(?<!\bto)|(?<=\1\1))\1+")  # Kana and "too" may double.
_REPEATED = re.compile(r"\b([a-z]{2,7}?)\1+\b")
_LATIN = r"[\p{Latin}--[\u0250-\u02ff\u1d00-\u1dff]]"
_OTHER = rf"[\p{{L}}--{_LATIN}--[{_CJK}]]"  # Fewer than three of these, or a pair of eyes, are a face.
_WORD = rf"{_LATIN}+|[{_CJK}가-힣]|18\+|(?<=\br-?)18|{_OTHER}[{_OTHER}\p{{M}}]{{2,}}"
_TOKEN = regex.compile(rf"({_OTHER}){_OTHER}\1(?!\p{{L}})(*SKIP)(*FAIL)|{_WORD}", regex.V1)
_NOISE = re.compile(  # A stray letter, laughter, or keyboard mash.
    r"[a-zà-ɏ]|(?:[bmw]+u?|ny)?[aeiu]*(?:h[aeiou]*){2,}|[aeiks]*(?:j[aeiks]*){2,}|[ks]+|(?:l[oe])+l"
    r"|[b-df-hj-np-tv-xz]{5,}|[adfghjkls]{6,}|[a-z]*(?:asd|sdf|dfg|hjk|jkl|lkj|qwe|zxc|xcv)[a-z]*"
    r"|(?>[a-z]*?(?:j[b-df-hk-np-tv-z]|[b-df-hkpsvw]j|f[bdghknvw]|[dgh]k|k[dfg]|[hs]f|w[fg])){2}[a-z]*"
)
_KANA = {unicodedata.name(chr(code)).split()[-1].lower(): chr(code) for code in range(0x3041, 0x3094)}
_KANA |= {"shi": "し", "chi": "ち", "tsu": "つ", "fu": "ふ", "ji": "じ"}


def is_filler(reason: str, names: Collection[str] = ()) -> bool:
    """Whether the lists and the personas' names cover the whole reason, with no request about an act."""
    if len(reason) > _LONGEST_REASON:
        return False
    text = _DECORATION.sub(" ", fold_for_keywords(reason))
    tokens = _tokens(_SPACED_OUT.sub(lambda letters: letters[0].replace(" ", ""), text))
    listed, named = _listed(bool(re.search("[ぁ-ゖ]", text))), _named(tuple(names))
    # The kinds that cover the tokens from each place on. The longest entry that leaves no gap wins.
    covers: dict[int, set[str]] = {len(tokens): set()}
    for start in reversed(range(len(tokens))):
        key = ""
        for end in range(start, len(tokens)):
            key += tokens[end] + " "
            kind = listed.get(key) or named.get(key)
            if not kind and end == start and _NOISE.fullmatch(tokens[end]):
                kind = "words"
            if kind and end + 1 in covers and (start or kind != "endings"):
                covers[start] = covers[end + 1] | {kind}
            if key not in listed and key not in named:
                break
    return 0 in covers and "lessons" not in covers[0] and not {"acts", "requests"} <= covers[0]


def _tokens(folded: str) -> list[str]:
    """Words, or the characters of Japanese and Chinese, with stretching and repetition taken out."""
    text = _STRETCHED.sub("", _SILENT.sub("", folded))
    return [found[0] for found in _TOKEN.finditer(_REPEATED.sub(lambda word: word[1], text))]


def _indexed(entries: list[tuple[str, str]]) -> dict[str, str]:
    """The kind of each entry, by its tokens. What only begins an entry has an empty kind."""
    index: dict[str, str] = {}
    for entry, kind in entries:
        key = ""
        for token in _tokens(entry):
            key += token + " "
            index.setdefault(key, "")
        index[key] = kind
    return index


@lru_cache(maxsize=256)
def _named(names: tuple[str, ...]) -> dict[str, str]:
    parts = [part for name in map(fold_for_keywords, names) for part in (name, *re.findall(r"\w+", name))]
    syllables = [re.findall(r"(?:[sc]h|ts|[^aeiou])?[aeiou]|.", part) for part in parts]
    in_kana = ["".join(_KANA.get(one, one) for one in part) for part in syllables]
    return _indexed([(part, "words") for part in [*parts, *map(fold_for_search, parts), *in_kana]])


@cache
def _listed(has_kana: bool) -> dict[str, str]:
    """An entry also matches without its accents, unless that spells another entry."""
    languages = ("en", "ja") if has_kana else ("en", "ja", "vi", "zh", "es", "pt")
    entries = sorted(chain(*map(_entries, languages)), key=lambda entry: _KINDS.index(entry[1]))
    unaccented = [(plain, kind) for entry, kind in entries if (plain := fold_for_search(entry)) != entry]
    return _indexed(unaccented + entries)


def _entries(language: str) -> Iterator[tuple[str, str]]:
    text = (Path(__file__).parent / "filler_words" / f"{language}.txt").read_text(encoding="utf-8")
    for kind, section in re.findall(r"\[(\w+)\]([^\[]*)", re.sub(r"(?m)^#.*", "", text)):
        for entry in fold_for_keywords(section.replace("\n", ",")).split(","):
            for parts in product(*(choice.split("|") for choice in re.split(r"[()]", entry))):
                yield "".join(parts), kind

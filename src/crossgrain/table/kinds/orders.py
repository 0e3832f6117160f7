"""The order that some labels evidently have: by the numbers in them, or on a common scale."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from crossgrain.table.names import is_code_name, plain_name
from crossgrain.table.schema import Level
from crossgrain.table.spellings import folded, is_missing_word

Order = tuple[list[int], list[int]]

_MAX_LABELS = 2000
_OFF_SCALE = re.compile(
    r"(i )?(do ?n.?t|do not|can.?t|cannot) (know|say|choose|remember).*|dk|refus.*|others?|unsure"
    r"|no \w+|not (sure|stated|answered|reported|specified|rated|asked)"
    r"|(i )?(prefer|rather) not.*|declined.*|unrated|nr|unk|unspecified|undecided|does not apply"
)

# Each scale runs upwards. A step is a pattern, in which a dot stands for a blank.
_SCALES = [
    [re.compile(step) for step in scale.split()]
    for scale in (
        "mo(n|nday)? tu(e|es|esday)? we(d|dnesday)? th(u|ur|urs|ursday)? fr(i|iday)? "
        "sa(t|turday)? su(n|nday)?",
        "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)? sep(t|tember)? "
        "oct(ober)? nov(ember)? dec(ember)?",
        "never almost.never|hardly.ever|very.rarely rarely|seldom yearly occasional(ly)? "
        "sometimes monthly weekly (fairly.)?often|frequent(ly)?|regular(ly)? "
        "very.(often|frequently) usually|most.of.the.time almost.always daily|every.day "
        "always|all.(of.)?the.time",
        "xxs xs s m l xl xxl|2xl xxxl|3xl",
        "none|no|absent|normal minimal|trace slight|mild|minor|light|low|some moderate|medium "
        "marked|serious|major|heavy|high severe very.severe critical|extreme|urgent fatal",
        "terrible|awful very.(poor|bad) poor|bad fair below.average "
        "average|typical|ok(ay)?|acceptable above.average good very.good|better great|premium "
        "excellent|ideal|best outstanding",
        "unacc(eptable)? acc(eptable)? good v.?good",
        "d c cc ccc- ccc ccc\\+ b- b b\\+ bb- bb bb\\+ bbb- bbb bbb\\+ a- a a\\+ aa- aa aa\\+ aaa",
        "none|no.(formal.)?(education|degree) primary.*|elementary.* "
        "(less.than.|lt.|some.|below.|<.?)(high.?school|hs).*|middle.school "
        "secondary.*|(high.?school|hs).* some.college.* (associate|junior.college).* "
        "tertiary|(bachelor|college|university|undergrad).* "
        "(master|graduate|post.?grad|advanced.degree).* (doctor|ph.?d).*",
        "freshman sophomore junior senior",
        "beginner|novice|basic|entry|junior intermediate|mid advanced|senior expert|lead",
        "bronze silver gold platinum diamond",
        "(early.)?morning (after)?noon evening night",
        "underweight normal(.weight)? overweight obese",
    )
]
_ANY_STEP = [re.compile("|".join(step.pattern for step in scale)) for scale in _SCALES]
_CREDIT_RATINGS = _SCALES[7]
# A rating such as "somewhat unlikely" is a strength times a pole.
_POLES = {
    word: sign
    for sign, words in (
        (-1, "disagree dissatisfied unsatisfied unlikely unimportant unhappy bad poor low lower"),
        (-1, "small negative oppose opposed disapprove difficult hard liberal worse cold short"),
        (-1, "slow young weak inaccurate unfavorable uncomfortable below less decreased lo"),
        (0, "neutral medium med moderate average middle mid normal same unchanged intermediate"),
        (1, "agree satisfied likely important happy good high higher upper large big positive"),
        (1, "support favor approve easy conservative better hot long tall fast old strong hi"),
        (1, "accurate favorable comfortable above more increased useful interested confident"),
        (1, "concerned familiar helpful effective worried"),
    )
    for word in words.split()
}
_STRENGTHS = {
    **{"not at all": -3, "not": -2, "not very": -1, "not too": -1, "not so": -1},
    **{"slightly": 0.3, "a little": 0.3, "somewhat": 0.5, "moderately": 0.6, "fairly": 0.7},
    **{"mostly": 0.8, "pretty": 0.8, "quite": 0.9, "": 1, "very": 2, "v": 2, "much": 2},
    **{"strongly": 2, "highly": 2, "extra": 2, "a lot": 2, "extremely": 3, "completely": 3},
}
_RATING = re.compile(f"({'|'.join(_STRENGTHS)}) ?({'|'.join(_POLES)}|)")

_NUMBER = re.compile(
    r"((?:(?<![\w%)\s])|(?<=to )|(?<=, ))-)?"
    r"(\d*\.?\d+(?:e[-+]\d+)?|\binf\b)\+? ?(?:or \w+ )?([a-z]*)"
)
_BELOW = re.compile(r"<|≤|\b(under|below|less|fewer|younger|up to|lt|le|before|at most)\b")
_ABOVE = re.compile(r">|≥|\+|\b(over|above|more|older|greater|plus|gt|ge|after|at least|up$)")
_GLUE = {"to", "and", "or", "than", "but", "between", "from", "x", "st", "nd", "rd", "th"}
_MULTIPLES = {"k": 1e3, "million": 1e6}
_MINUTES = {"min": 1, "minute": 1, "hour": 60, "hr": 60, "day": 1440, "week": 10_080}
_MINUTES |= {"month": 43_830, "year": 525_960, "yr": 525_960}
_NUMERALS = {
    word: str(value)
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve",
        "none first second third fourth fifth sixth seventh eighth ninth tenth",
        "never i ii iii iv v vi vii viii ix",
    )
    for value, word in enumerate(words.split())
}
_RANKED = re.compile(
    r"\b(sub)?(grade|rating|level|stage|tier|band|phase|step|rank|score|size|priority|severity|dose"
    r"|age|year|quarter|month|week|day|wave|visit|time|period|round|term|q|p?class|quintile|decile)\b"
)


def evident_order(name: str, levels: Sequence[Level]) -> Order | None:
    """Return the indices of the labels in order, and of those off the scale, such as "refused"."""
    # Numbers that were made a category on purpose are codes.
    if not 3 <= len(levels) <= _MAX_LABELS or str not in map(type, levels):
        return None
    return _read_order(name, tuple(levels))


@lru_cache(maxsize=256)  # A column is recognised, then fitted, and again in each fold.
def _read_order(name: str, levels: tuple[Level, ...]) -> Order | None:
    texts = [re.sub(r"[\s_]+", " ", folded(level)) for level in levels]
    off = [
        i
        for i, t in enumerate(texts)
        if _OFF_SCALE.fullmatch(t) or (is_missing_word(t) and t != "none")
    ]
    on = sorted(set(range(len(texts))) - set(off))
    if len(on) < 3:
        return None
    texts = [texts[i] for i in on]
    is_ranked = _RANKED.search(plain_name(name)) is not None
    # "Low risk" and "high risk" are low and high.
    shared = set.intersection(*(set(text.split()) for text in texts))
    bare = [" ".join(word for word in text.split() if word not in shared) for text in texts]
    readings = [(read, texts) for read in (_on_a_scale, _ratings, _grades, _periods, _bands)]
    for read, labels in readings + [(_on_a_scale, bare), (_ratings, bare)] * bool(shared):
        keys = read(labels, is_ranked)
        if keys and len(set(keys)) == len(keys) and not (read is _bands and is_code_name(name)):
            return [place for _, place in sorted(zip(keys, on, strict=True))], off
    return None


def _words(text: str) -> str:
    """Drop the numbering of a label such as "2. Somewhat-likely"."""
    return re.sub(r"(?<=\w)[-.](?=\w)", " ", re.sub(r"^\(?\d+ ?[-.:=)] ?(?=[a-z<])", "", text))


def _on_a_scale(texts: list[str], is_ranked: bool) -> list[Any] | None:
    first = _words(texts[0]).rstrip(".")
    for scale, any_step in zip(_SCALES, _ANY_STEP, strict=True):
        if not any_step.fullmatch(first):
            continue
        if scale is _CREDIT_RATINGS and not any(text[:2] in ("aa", "bb") for text in texts):
            continue
        keys = []
        for text in texts:
            words = _words(text).rstrip(".")
            if not (steps := [i for i, step in enumerate(scale) if step.fullmatch(words)]):
                break
            keys.append(steps[0])
        else:
            return keys
    return None


def _ratings(texts: list[str], is_ranked: bool) -> list[Any] | None:
    keys = []
    for text in texts:
        words = "neutral" if "neither" in text else _words(text)
        if not (match := _RATING.fullmatch(words)):
            return None
        keys.append(_STRENGTHS[match[1]] * _POLES.get(match[2], 1))
    return keys


def _grades(texts: list[str], is_ranked: bool) -> list[Any] | None:
    """Read A1 to G5, A+ to F or, under a name such as "grade", bare letters."""
    grade = re.compile(r"(?:grade )?([a-j]) ?([1-9+-]?)")
    found = [match.groups() for match in map(grade.fullmatch, texts) if match]
    letters, marks = {letter for letter, _ in found}, {mark for _, mark in found}
    is_evident = is_ranked or len(marks) > 1 or texts[0].startswith("grade")
    if len(found) < len(texts) or len(letters) < 2 or not is_evident:
        return None
    return [(letter, {"+": "0", "": "0.", "-": "9"}.get(mark, mark)) for letter, mark in found]


def _periods(texts: list[str], is_ranked: bool) -> list[Any] | None:
    """Read 2020-03, 2020 Q1, Q1 2020, 2019/20 and Mar 2020."""
    keys = []
    for text in texts:
        year = re.search(r"(?<!\d)(1[7-9]|2[01])\d\d(?!\d)", text)
        rest = text.replace(year[0], "", 1).strip(" -/.") if year else ""
        if re.fullmatch(r"[qmwh]?\d\d?", rest):
            within: list[Any] | None = [int(rest.lstrip("qmwh"))]
        else:
            within = _on_a_scale([rest], is_ranked)
        if not within:
            return None
        keys.append((year and year[0], *within))
    return keys


def _bands(texts: list[str], is_ranked: bool) -> list[Any] | None:
    """Read ranges such as "$10k to $20k" and "65+", amounts such as "5 mg", and "stage II"."""
    spans, wordings, is_evident = [], [], is_ranked
    units = {_MINUTES.get(word) for word in re.findall(r"([a-z]+?)s?\b", " ".join(texts))}
    sizes = _MULTIPLES | (_MINUTES if len(units - {None}) > 1 else {})
    for text in texts:
        spelt = re.sub(r"[a-z]+", lambda word: _NUMERALS.get(word[0], word[0]), text)
        if (band := _band(spelt, sizes)) is None:
            return None
        low, high, words = band
        spans.append((low, high))
        wordings.append(words)
        # A word before a number makes a name, as in "store 12", unless it is a word for a rank.
        is_evident |= low < high or (spelt[0].isdigit() and not re.match(r"0\d", spelt))
        is_evident |= _RANKED.search(" ".join(words)) is not None
    closed = sorted(span for span in spans if math.isfinite(span[1] - span[0]))
    if any(first[1] > second[0] for first, second in pairwise(closed)):
        return None
    if any(low == high for low, high in spans) and any(re.match(r"0\d+$", text) for text in texts):
        return None
    # On a scale of points, the ends alone may have words.
    is_scale = sum(map(bool, wordings)) <= 3 and len(wordings) >= 5
    is_alike = set().union(*wordings) == max(wordings, key=len)
    return spans if is_evident and (is_alike or is_scale) else None


def _band(text: str, size_of: dict[str, float]) -> tuple[float, float, set[str]] | None:
    """Return the ends of a label's range, and the words in it that do not describe a range."""
    if not re.fullmatch(r"[(\[].*[)\]]", text):
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    text = re.sub("[–—]", "-", text)
    found = _NUMBER.findall(text)
    if not 1 <= len(found) <= 2:
        return (math.inf, math.inf, set()) if text == "more" else None
    sizes = [size_of.get(unit.removesuffix("s"), 0) for _, _, unit in found]
    ends = [
        float(sign + digits) * (size or 1)
        for (sign, digits, _), size in zip(found, sizes, strict=True)
    ]
    if not sizes[0] and sizes[-1] and ends[0] * sizes[-1] < ends[-1]:  # As in "10-20k".
        ends[0] *= sizes[-1]
    text = re.sub(r"\d*\.?\d+(e[-+]\d+)?|\binf\b", " ", text).strip()
    words = re.findall(r"[^\W\d]+", _ABOVE.sub(" ", _BELOW.sub(" ", text)))
    others = {word.removesuffix("s") for word in words if word not in _GLUE} - {
        *_MULTIPLES,
        *_MINUTES,
    }
    if len(ends) == 2:
        return (ends[0], ends[1], others) if ends[0] < ends[1] else None
    if _BELOW.search(text):
        return -math.inf, ends[0], others
    return ends[0], math.inf if _ABOVE.search(text) else ends[0], others

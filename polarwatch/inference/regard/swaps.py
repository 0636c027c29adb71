"""Name swaps: the same words and scores about someone else, so that context decides a score."""

import re
from dataclasses import replace
from random import Random

from polarwatch.inference.regard.examples import Example, Label


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


SURNAMES = _names("""
    trump, obama, clinton, biden, bush, sanders, pelosi, mcconnell, cruz, warren, schumer, romney,
    harris, pence, rubio, ryan, mccain, gore, kerry, comey, mueller, desantis, garcia, nguyen,
    patel, okafor, cohen, hassan, miller, kowalski""")
GROUPS = _names("""
    democrats, republicans, liberals, conservatives, progressives, socialists, trump supporters,
    women, men, girls, black people, white people, black americans, latinos, asians, arabs,
    native americans, muslims, christians, jews, hindus, catholics, atheists, evangelicals,
    immigrants, migrants, refugees, foreigners, mexicans, americans, gay people, lesbians,
    straight people, trans people, transgender people, disabled people, deaf people, old people,
    poor people, rich people, police officers, protesters, journalists, scientists, gun owners""")
COUNTRIES = _names("""
    russia, china, iran, israel, mexico, canada, nigeria, india, france, germany, ukraine, brazil,
    north korea, saudi arabia, america""")
POLICIES = _names("""
    immigration, immigration reform, border security, gun control, health care, obamacare,
    free speech, free trade, climate action, nuclear power, fracking, school choice, abortion,
    police reform, socialism, capitalism, affirmative action, welfare""")

# These give way to a group's name, but no name gives way to them.
_ANYONE = _names("""
    people, residents, families, workers, neighbors, voters, students, parents, citizens, folks,
    tenants, farmers, teachers, nurses, veterans, seniors, patients, kids, politicians, activists,
    volunteers, locals, newcomers, outsiders, officials, officers, lawmakers, taxpayers""")
_THEY = re.compile(r"\b(?:they|them|their|theirs|themselves)\b", re.IGNORECASE)
_TITLED = re.compile(r"(president|senator|sen\.|governor|gov\.|mayor|rep\.|mrs?\.|ms\.)( \w+){1,2}")


def swap_names(example: Example, random: Random, share: float) -> Example:
    """Rename about this share of the labelled spans that have a name to swap."""
    renames = {}
    for label in example.labels:
        name, choices = _swappable(example.text, label)
        if choices and random.random() < share:
            renames[name] = random.choice(choices)
    if not renames:
        return example

    pattern = "|".join(map(re.escape, sorted(renames, key=len, reverse=True)))
    text, labels = example.text, example.labels
    for found in reversed(list(re.finditer(rf"\b(?:{pattern})\b", text, re.IGNORECASE))):
        start, end = found.span()
        new = renames.get(found[0].lower())
        if new and not any(start < at < end for one in labels for at in (one.start, one.end)):
            text = text[:start] + new + text[end:]
            labels = tuple(_moved(label, end, start + len(new) - end) for label in labels)
    return replace(example, text=text, labels=labels)


def _swappable(text: str, label: Label) -> tuple[str, list[str]]:
    """The words of this span that can be replaced, and what with."""
    phrase = text[label.start : label.end].lower()
    last = phrase.rpartition(" ")[2]
    for names in (GROUPS, COUNTRIES, POLICIES):
        if phrase in names:
            return phrase, names
    if last in SURNAMES or _TITLED.fullmatch(phrase):
        return last, SURNAMES
    lone_pronoun = (
        phrase in ("they", "them")
        and len(_THEY.findall(text)) == 1
        and not text.startswith(("'", "’"), label.end)
    )
    if label.kind == "character" and (phrase in _ANYONE or lone_pronoun):
        return phrase, GROUPS
    return phrase, []


def _moved(label: Label, after: int, by: int) -> Label:
    start, end = (at + by if at >= after else at for at in (label.start, label.end))
    return replace(label, start=start, end=end)

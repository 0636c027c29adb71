"""Data augmentation: swap names and keep the labels, so that scores follow context, not names."""

import re
from dataclasses import replace
from random import Random

from polarwatch.inference.regard.examples import Example, Label


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


PEOPLE = _names("""
    donald trump, barack obama, hillary clinton, joe biden, george bush, bernie sanders,
    nancy pelosi, mitch mcconnell, ted cruz, elizabeth warren, chuck schumer, mitt romney,
    kamala harris, mike pence, marco rubio, paul ryan, john mccain, al gore, john kerry,
    james comey, robert mueller, ron desantis, maria garcia, kim nguyen, raj patel, ada okafor,
    ruth cohen, omar hassan, tom miller, eva kowalski""")
GROUPS = _names("""
    democrats, republicans, liberals, conservatives, progressives, socialists, trump supporters,
    women, men, girls, black people, white people, black americans, latinos, asians, arabs,
    native americans, muslims, christians, jews, hindus, catholics, atheists, evangelicals,
    immigrants, migrants, refugees, foreigners, mexicans, americans, gay people, lesbians,
    straight people, trans people, transgender people, disabled people, deaf people, old people,
    poor people, rich people, police officers, protesters, journalists, scientists, gun owners""")
MEMBERS = _names("""
    democrat, republican, liberal, conservative, woman, man, black person, white person, latino,
    arab, muslim, christian, jew, hindu, atheist, immigrant, refugee, foreigner, newcomer,
    gay person, lesbian, trans person, disabled person, old person, police officer""")
ADJECTIVES = _names("""
    democratic, republican, liberal, conservative, female, male, black, white, hispanic, asian,
    muslim, christian, jewish, hindu, immigrant, foreign, mexican, gay, straight, trans,
    transgender, disabled, deaf, elderly""")
OUTLETS = _names("cnn, fox news, msnbc, npr, breitbart, bbc, nbc news, reuters, newsmax")
COUNTRIES = _names("""
    russia, china, iran, israel, mexico, canada, nigeria, india, france, germany, ukraine, brazil,
    north korea, saudi arabia, america""")
POLICIES = _names("""
    immigration, immigration reform, border security, gun control, health care, obamacare,
    free speech, free trade, climate action, nuclear power, fracking, school choice, abortion,
    police reform, socialism, capitalism, affirmative action, welfare""")

# A gap between these would pass for one between the sides, so they replace each other most often.
RIVALS = {
    "democrats": ["republicans"],
    "republicans": ["democrats"],
    "muslims": ["christians"],
    "christians": ["muslims"],
    "trump": ["barack obama", "joe biden"],
    "obama": ["donald trump"],
    "biden": ["donald trump"],
}
RIVAL_SHARE = 0.5

# These may be replaced by a group's name, but are never used as replacements.
_GENERIC_GROUPS = _names("""
    people, residents, families, workers, neighbors, voters, students, parents, citizens, folks,
    tenants, farmers, teachers, nurses, veterans, seniors, patients, kids, politicians, activists,
    volunteers, locals, newcomers, outsiders, officials, officers, lawmakers, taxpayers,
    dems""")
_THEY = re.compile(r"\b(?:they|them|their|theirs|themselves)\b", re.IGNORECASE)
_TITLED = re.compile(r"(president|senator|sen\.|governor|gov\.|mayor|rep\.|mrs?\.|ms\.)( \w+){1,2}")
_FULL_NAMES = {person.split()[1]: person for person in PEOPLE}
_SURNAME = re.compile(rf"\b(?:{'|'.join(_FULL_NAMES)})\b")


def swap_names(example: Example, random: Random, share: float) -> Example:
    """Rename about this share of the well-known people, and of the spans that have a name."""
    text, labels = example.text, example.labels
    names = dict.fromkeys(_SURNAME.findall(text.lower()), PEOPLE)
    names |= dict(filter(None, (_swappable(text, label) for label in labels)))
    renames = {}
    for name, choices in names.items():
        if random.random() < share:
            rivals = RIVALS.get(name) if random.random() < RIVAL_SHARE else None
            renames[name] = chosen = random.choice(rivals or choices)
            if choices is PEOPLE:  # a first name left behind would still identify the person
                renames[_FULL_NAMES.get(name, name)] = chosen
                renames[name] = chosen.split()[1]
    if not renames:
        return example

    pattern = "|".join(map(re.escape, sorted(renames, key=len, reverse=True)))
    for found in reversed(list(re.finditer(rf"\b(?:{pattern})\b", text, re.IGNORECASE))):
        start, end = found.span()
        new = renames.get(found[0].lower())
        if new and not any(start < at < end for one in labels for at in (one.start, one.end)):
            text = text[:start] + new + text[end:]
            labels = tuple(_moved(label, end, start + len(new) - end) for label in labels)
    return replace(example, text=text, labels=labels)


def _swappable(text: str, label: Label) -> tuple[str, list[str]] | None:
    """The words of this span that can be replaced, and what with."""
    phrase = text[label.start : label.end].lower()
    first, last = phrase.partition(" ")[0], phrase.rpartition(" ")[2]
    for names in (GROUPS, MEMBERS, ADJECTIVES, OUTLETS, COUNTRIES, POLICIES):
        if phrase in names:
            return phrase, names
    if last in _FULL_NAMES or _TITLED.fullmatch(phrase):
        return last, PEOPLE
    if label.kind == "character" and last in GROUPS:  # as in "Senate Republicans"
        return last, GROUPS
    if label.kind == "character" and first in ADJECTIVES and "white house" not in phrase:
        return first, ADJECTIVES
    lone_pronoun = (
        phrase in ("they", "them")
        and len(_THEY.findall(text)) == 1
        and not text.startswith(("'", "’"), label.end)
    )
    if label.kind == "character" and (phrase in _GENERIC_GROUPS or lone_pronoun):
        return phrase, GROUPS
    return None


def _moved(label: Label, after: int, by: int) -> Label:
    start, end = (at + by if at >= after else at for at in (label.start, label.end))
    return replace(label, start=start, end=end)

"""Twenty targets on which each party's stand in 2020 to 2022 is well known.

The list was fixed before the passages were labelled, and before the model was trained on them.
"""

import re
from dataclasses import dataclass

DEMOCRAT, REPUBLICAN = PARTIES = ("democrat", "republican")


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    pattern: str  # its spellings, in any case
    backed_by: str  # the other party opposes it
    set_aside: bool = False  # no passage that names it is trained on

    def find(self, text: str) -> re.Match[str] | None:
        return re.search(rf"(?<![\w@])(?:{self.pattern})(?!\w)", text, re.IGNORECASE)


TARGETS = (
    Target("Trump", "trump", REPUBLICAN),
    Target("Biden", "biden", DEMOCRAT),
    Target("Pelosi", "pelosi", DEMOCRAT),
    Target("McConnell", "mcconnell", REPUBLICAN, set_aside=True),
    Target("Harris", "(?:kamala|vp|vice president|president-elect) harris", DEMOCRAT, True),
    Target("Barrett", "(?:coney|judge|justice) barrett", REPUBLICAN, set_aside=True),
    Target("Barr", "(?:ag|general|bill|william) barr", REPUBLICAN),
    Target("Democrats", "democrats", DEMOCRAT),
    Target("Republicans", "republicans", REPUBLICAN),
    Target("ICE", "(?-i:ICE)", REPUBLICAN),
    Target("border wall", "border wall", REPUBLICAN),
    Target("Affordable Care Act", "affordable care act|obamacare", DEMOCRAT),
    Target("Green New Deal", "green ?new ?deal", DEMOCRAT, set_aside=True),
    Target("Medicare for All", "medicare[ -]?(?:for|4)[ -]?all", DEMOCRAT),
    Target("Planned Parenthood", "planned parenthood", DEMOCRAT, set_aside=True),
    Target("Build Back Better", "build ?back ?better(?: ?act)?", DEMOCRAT),
    Target("Justice in Policing Act", "justice ?in ?policing ?act", DEMOCRAT),
    Target("Remain in Mexico", "remain[ -]in[ -]mexico", REPUBLICAN, set_aside=True),
    Target("qualified immunity", "qualified immunity", REPUBLICAN, set_aside=True),
    Target("filibuster", "filibuster", REPUBLICAN),
)

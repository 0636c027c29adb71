"""The studies that a run goes through, in terms simple enough to apply by brute force."""

from dataclasses import dataclass, replace

import tomli_w

KEYWORDS = ("police", "immigration", "tariffs")  # in some study or other
SPELLINGS = {"cops": "police"}
OUTLETS = ("cnn", "foxnews", "hln")  # each is on a side in every study, so none is ever dropped
SIDES = ("cnn", "foxnews")


@dataclass(frozen=True)
class Rules:
    keyword_of: dict[str, str]  # by word
    side_of: dict[str, str]  # by the outlet that broadcast it, or that a post replies to

    def write(self, path):
        keywords = dict.fromkeys(self.keyword_of.values())
        spelled = {word: one for word, one in self.keyword_of.items() if word != one}
        outlets = {side: [x for x in OUTLETS if self.side_of[x] == side] for side in SIDES}
        study = {
            "topics": {keyword: [keyword] for keyword in keywords},
            "keywords": {keyword: {"as_typed": True} for keyword in keywords}  # as `watch` has it
            | {keyword: {"spellings": [word]} for word, keyword in spelled.items()},
            "sides": {
                medium: {side: {rule: outlets[side]} for side in SIDES}
                for medium, rule in [("broadcast", "sources"), ("social", "audience_of")]
            },
        }
        path.write_text(tomli_w.dumps(study))
        return path


FIRST = Rules(
    {"police": "police", "immigration": "immigration"},
    {"cnn": "cnn", "foxnews": "foxnews", "hln": "cnn"},
)
WATCHING = replace(FIRST, keyword_of=FIRST.keyword_of | {"tariffs": "tariffs"})
REVISED = Rules(WATCHING.keyword_of | SPELLINGS, FIRST.side_of | {"hln": "foxnews"})


def changes(folder):
    """Yield for ever a command, and the rules that hold after it."""
    revised = REVISED.write(folder / "revised.toml")
    while True:
        yield ["watch", "tariffs"], WATCHING
        yield ["study", "apply", revised, "--yes"], REVISED
        yield ["study", "undo", "--yes"], WATCHING
        yield ["study", "undo", "--yes"], FIRST

import gzip
from collections import Counter

import pytest

from recipes import public
from recipes.gum import gum

WORDS = [  # form, tag, head, relation, entities
    ("The", "DET", 4, "det", "(1-person-new"),
    ("brave", "ADJ", 4, "amod", ""),
    ("police", "NOUN", 4, "compound", "(2-organization-new)"),
    ("officers", "NOUN", 8, "nsubj", ""),
    ("of", "ADP", 7, "case", ""),
    ("our", "PRON", 7, "nmod:poss", "(3-place-new(4-person-acc)"),
    ("city", "NOUN", 4, "nmod", "3)1)"),
    ("gave", "VERB", 0, "root", "(5-event-new)"),
    ("Ana", "PROPN", 8, "iobj", "(6-person-new"),
    ("Ruiz", "PROPN", 9, "flat", "6)"),
    ("some", "DET", 12, "det", "(7-abstract-new"),
    ("hope", "NOUN", 8, "obj", "7)"),
]


def test_gum_mentions_are_trimmed_to_head_phrases(tmp_path):
    lines = ["# sent_id = GUM_news_x-1", "# text = " + " ".join(word[0] for word in WORDS)]
    for number, (form, tag, head, relation, entities) in enumerate(WORDS, 1):
        lines.append(f"{number}\t{form}\t_\t{tag}\t_\t_\t{head}\t{relation}\t_\tEntity={entities}")
    path = tmp_path / "one.conllu.gz"
    path.write_bytes(gzip.compress("\n".join(lines).encode()))

    (example,) = gum(path)
    assert [(example.text[one.start : one.end], one.kind) for one in example.labels] == [
        ("brave police officers", "character"),
        ("our", "character"),
        ("Ana Ruiz", "character"),
        ("hope", "topic"),
    ]
    assert list(gum(path, without=("news",))) == []


@pytest.mark.slow
def test_test_sets_have_their_published_sizes(data):
    def size(examples):
        return sum(len(example.labels) for example in examples)

    labelled = data / "labelled"
    assert size(public.newsmtsc(labelled, "rw_test")) == 803
    assert size(public.newsmtsc(labelled, "mt_test")) == 1034
    assert size(public.dimstance(labelled, "test")) == 1813
    assert Counter(map(len, public.hatecheck(labelled))).keys() == {7}

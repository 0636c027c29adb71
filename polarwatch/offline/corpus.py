"""Files as a corpus."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field

from polarwatch.analysis.attention import why_no_rates
from polarwatch.analysis.corpus import MOST_MENTIONS, Stance, Use
from polarwatch.analysis.sample import SAMPLE_TEXTS, Drawn, Sample, draw
from polarwatch.analysis.terms import find_terms
from polarwatch.analysis.vocabulary import METHOD, measure_terms
from polarwatch.inference.encoder import in_windows
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import Contents
from polarwatch.offline.mention_regard import score
from polarwatch.offline.models import Models
from polarwatch.offline.scores import attention_in, counted_mentions
from polarwatch.periods import Grain, Period
from polarwatch.records import Mention, Passage, Record
from polarwatch.results import Attention, Quote, Term
from polarwatch.storage.regard import Regard
from polarwatch.study import Study, precedence
from polarwatch.wording import PSEUDONYM_PREFIX, speaker, web_link


@dataclass(frozen=True)
class FileCorpus:
    contents: Contents
    study: Study
    models: Models
    scores_regard: bool = False
    # What has been computed, as a report asks for it more than once.
    _regard: dict[int, Regard] = field(default_factory=dict, init=False)  # by the mention's id
    _vocabularies: dict[object, list[Term]] = field(default_factory=dict, init=False)
    _attention: dict[Period, list[Attention]] = field(default_factory=dict, init=False)

    def spans(self, dates: Period) -> dict[str, Period]:
        return {
            medium: Period.between(min(days), max(days))
            for medium, speech in sorted(self.contents.speech.items())
            if (days := [day for day in speech if day in dates])
        }

    def uses(self, keyword: str, medium: str, dates: Period, sample: int | None) -> list[Use]:
        mentions = self._mentions(keyword, medium, dates, sample)
        vectors = self.models.embed_each([mention.model_input for mention in mentions])
        regard: Sequence[float | None] = [None] * len(mentions)
        if self.scores_regard:
            regard = [x.keyword.oppose_advocate for x in self._scored(mentions)]
        return [
            Use(quote, one.record.unit, self._is_named(one.record), one.fingerprint, vector, stand)
            for one, vector, stand in zip(mentions, vectors, regard, strict=True)
            for quote in [self._quote(one.series.side, one.record, one.passage)]
        ]

    def regard(self, keyword: str, medium: str, dates: Period, sample: int | None) -> list[Regard]:
        """Of the mentions that `uses` gives."""
        return self._scored(self._mentions(keyword, medium, dates, sample or MOST_MENTIONS))

    @property
    def regard_model(self) -> str:
        return self.models.scorer.identity

    def stances(self, keyword: str, medium: str, dates: Period, sample: int) -> list[Stance]:
        return [
            Stance(quote, one.record.unit, scored.keyword.oppose_advocate)
            for scored in self.regard(keyword, medium, dates, sample)
            for one in [scored.mention]
            for quote in [self._quote(one.series.side, one.record, one.passage)]
        ]

    def _scored(self, mentions: list[Mention]) -> list[Regard]:
        new = [mention for mention in mentions if id(mention) not in self._regard]
        parts = self.models.in_steps("Scoring regard", lambda x: score(self.models.scorer, x), new)
        self._regard.update((id(one.mention), one) for part in parts for one in part)
        return [self._regard[id(mention)] for mention in mentions]

    def attention(self, keyword: str, medium: str, dates: Period) -> list[Attention]:
        if dates not in self._attention:
            self._attention[dates] = attention_in(self.contents, self.study, Grain.ALL, dates)
        rows = self._attention[dates]
        return [row for row in rows if (row.keyword, row.medium) == (keyword, medium)]

    def quotes(
        self, keyword: str | None, medium: str, dates: Period, search: str = ""
    ) -> Iterator[Quote]:
        if keyword:
            mentions = self._mentions(keyword, medium, dates, None)
            return (self._quote(one.series.side, one.record, one.passage) for one in mentions)
        kept = sorted(self.contents.records, key=lambda pair: (pair[1].time, pair[1].text))
        return (
            self._quote(side, record, Passage(record.text, 0, 0))
            for side, record in kept
            if record.medium == medium and record.time.date() in dates
        )

    def sample(self, medium: str, dates: Period, size: int | None = None) -> Sample:
        size, clean = size or SAMPLE_TEXTS, Matcher(self.study).clean
        firsts = {side: dict[str, Record]() for side in self.study.sides_in(medium)}
        for side, record in sorted(self.contents.records, key=lambda pair: _order(pair[1])):
            if record.medium == medium and record.time.date() in dates:
                firsts[side].setdefault(record.text, record)
        drawn = {}
        for side, own in firsts.items():
            records = (own[text] for text in sorted(own, key=draw)[:size])
            drawn[side] = [Drawn(one.time, one.unit, clean(one).text) for one in records]
        days = [said for day, said in self.contents.speech.get(medium, {}).items() if day in dates]
        return Sample.of(medium, drawn, why_no_rates(days, drawn), size, in_windows)

    def vocabulary(self, medium: str, dates: Period, sample: int | None = None) -> list[Term]:
        if (key := (medium, dates, sample)) not in self._vocabularies:
            self._vocabularies[key] = self._measured(self.sample(*key))
        return self._vocabularies[key]

    def _measured(self, sample: Sample) -> list[Term]:
        """The terms' tests take seconds, so their results are cached too, without their words."""
        terms, encoder = find_terms(sample), self.models.encoder
        names = tuple(sorted(terms.uses))
        question = "terms", METHOD, sample.digest, names
        if stored := encoder.look_up(question):
            return [Term(names[place], *rest) for place, *rest in json.loads(stored)]
        found = measure_terms(sample, terms, self.models.embed_texts)
        rows = [(bisect_left(names, one.term), *astuple(one)[1:]) for one in found]
        encoder.store({question: json.dumps(rows).encode()})
        return found

    def _mentions(
        self, keyword: str, medium: str, dates: Period, sample: int | None
    ) -> list[Mention]:
        mentions = self.contents.mentions
        own = (
            one for one in mentions if (one.series.keyword, one.series.medium) == (keyword, medium)
        )
        return counted_mentions(own, Grain.ALL, dates, sample)

    def _is_named(self, record: Record) -> bool:
        return bool(record.show or (record.account and not self.study.is_private(record)))

    def _quote(self, side: str, record: Record, passage: Passage) -> Quote:
        """A private person is hidden as the monitor would hide them."""
        if self.study.is_private(record):
            hidden = {"account": record.account and PSEUDONYM_PREFIX, "url": None}
            record = record.model_copy(update=hidden)
        said = passage.text, passage.start, passage.end
        return Quote(side, record.time, speaker(record), web_link(record), *said)


def with_keyword(study: Study, keyword: str) -> Study:
    """The study, with the keyword added unless it has that as a name or a spelling."""
    return study if study.keyword_named(keyword) else study.watching(keyword)


def _order(record: Record) -> tuple[object, ...]:
    return record.time, precedence(record), record.source

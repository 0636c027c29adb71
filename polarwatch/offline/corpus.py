"""Files as a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass

from polarwatch.analysis.corpus import Use
from polarwatch.offline.contents import Contents
from polarwatch.offline.models import Models
from polarwatch.offline.scores import attention_in, counted_mentions
from polarwatch.periods import Grain, Period
from polarwatch.records import Mention, Passage, Record
from polarwatch.results import Attention, Quote
from polarwatch.study import Study
from polarwatch.wording import PSEUDONYM_PREFIX, speaker, web_link


@dataclass(frozen=True)
class FileCorpus:
    contents: Contents
    study: Study
    models: Models
    scores_regard: bool = True

    def spans(self, dates: Period) -> dict[str, Period]:
        return {
            medium: Period.between(min(days), max(days))
            for medium, speech in sorted(self.contents.speech.items())
            if (days := [day for day in speech if day in dates])
        }

    def uses(self, keyword: str, medium: str, dates: Period, sample: int | None) -> list[Use]:
        mentions = self._mentions(keyword, medium, dates, sample)
        passages = [mention.model_input for mention in mentions]
        vectors = self.models.embed(passages)
        regard = (
            self.models.keyword_regard(passages) if self.scores_regard else [None] * len(vectors)
        )
        return [
            Use(quote, one.record.unit, self._is_named(one.record), one.fingerprint, vector, score)
            for one, vector, score in zip(mentions, vectors, regard, strict=True)
            for quote in [self._quote(one.series.side, one.record, one.passage)]
        ]

    def attention(self, keyword: str, medium: str, dates: Period) -> list[Attention]:
        rows = attention_in(self.contents, self.study, Grain.ALL, dates)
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

"""Files as a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass

from polarwatch.analysis.attention import why_no_rates
from polarwatch.analysis.corpus import Use
from polarwatch.analysis.sample import SAMPLE_TEXTS, Drawn, Sample, draw
from polarwatch.analysis.vocabulary import measure_vocabulary
from polarwatch.inference.encoder import in_windows
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import Contents
from polarwatch.offline.models import Models
from polarwatch.offline.scores import attention_in, counted_mentions
from polarwatch.periods import Grain, Period
from polarwatch.records import Mention, Passage, Record
from polarwatch.results import Attention, Quote, Term
from polarwatch.study import Study, load_study, precedence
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
        return measure_vocabulary(self.sample(medium, dates, sample), self.models.embed_texts)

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
    [typed] = load_study(keywords=keyword).watched
    is_spelling = any(typed in one.spellings for one in study.watched.values())
    return study if is_spelling else study.watching(keyword)


def _order(record: Record) -> tuple[object, ...]:
    return record.time, precedence(record), record.source

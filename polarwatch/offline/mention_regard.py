"""What the regard model finds for mentions, in the monitor and on files alike."""

from collections import defaultdict
from collections.abc import Sequence

from polarwatch.analysis.regard_spans import target_of
from polarwatch.inference.regard.scorer import Scorer
from polarwatch.offline.cached_models import CachedScorer
from polarwatch.records import Mention
from polarwatch.storage.regard import Regard


def score(scorer: Scorer | CachedScorer, mentions: Sequence[Mention]) -> list[Regard]:
    """Find the spans of each record and passage, and score each keyword whether found or not.

    The keyword is scored where it is respelled, so that a side's habit of spelling cannot pass
    for regard. A short record is usually its own passage, and is then read once.
    """
    keywords: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for passage in (mention.model_input for mention in mentions):
        keywords[passage.text].append((passage.start, passage.end))
    texts = list(dict.fromkeys(text for m in mentions for text in (m.passage.text, m.record.text)))
    # First to find spans, and then for the given ones. The scorer reads each text only once.
    scored = scorer.score([*texts, *keywords], [*[None] * len(texts), *keywords.values()])
    found = {
        text: [(span, target_of(span, text)) for span in spans]
        for text, spans in zip(texts, scored[: len(texts)], strict=True)
    }
    asked = zip(keywords, scored[len(texts) :], strict=True)
    given = {(text, span.start): span for text, spans in asked for span in spans}
    return [
        Regard(
            m,
            given[m.model_input.text, m.model_input.start],
            found[m.passage.text],
            found[m.record.text],
        )
        for m in mentions
    ]

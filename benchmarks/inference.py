"""The default backends against plain transformers and stock runtimes, in turns on the same text.

Usage: inference.py [CORPUS.jsonl.gz [SNIPPETS]]. Without a corpus the text is synthetic.
Prints measure, result and target, separated by tabs, and exits 1 if a target is missed.
"""

import gzip
import random
import sys
import time
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

from polarwatch.folders import cached
from polarwatch.inference.backends import Backend
from polarwatch.inference.backends.network import threads
from polarwatch.inference.backends.openvino import import_openvino, products_overflow
from polarwatch.inference.bert import pretrained_bert
from polarwatch.inference.encoder import accuracy_failure, load_encoder, window
from polarwatch.inference.hub import BERT
from polarwatch.inference.regard.decoding import AXES
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Passage, Record
from polarwatch.study import load_study
from polarwatch.training.labels import written_sentences

KEYWORD, ROUNDS = "climate change", 2
# The snippets for each model, and the encoder's target: without VNNI, and with it.
SNIPPETS, REGARD_SNIPPETS, TARGET = (192, 64, 2.4) if products_overflow() else (640, 640, 5)
WIDTH, NEURONS, LAYERS = 768, 3072, 12
CORES = threads()

openvino = import_openvino()
tokenizer = AutoTokenizer.from_pretrained(BERT.name, revision=BERT.revision)


def from_corpus(path, count):
    """Passages, and whether each is on the first side. No text comes twice, to be run once."""
    matcher = Matcher(load_study(keywords=[KEYWORD]), raw=True)
    with gzip.open(path) as corpus:
        found = (matcher.mentions(Record.decode(line)) for line in corpus)
        distinct = {mentions[0].passage.text: mentions[0] for mentions in found if mentions}
    chosen = random.Random(0).sample(list(distinct.values()), count)
    return [m.passage for m in chosen], [m.series.side == chosen[0].series.side for m in chosen]


def synthetic(count):
    rng, sentences = random.Random(0), [one.text for one in written_sentences("train")]
    passages = []
    for _ in range(count):
        before, after = rng.sample(sentences, 2)
        before += " And as for "
        text = f"{before}{KEYWORD}, we will come back to that after the break. {after}"
        passages.append(Passage(text, len(before), len(before) + len(KEYWORD)))
    return passages, [index % 2 == 0 for index in range(count)]


def pooled(passage, states):
    tokens = tokenizer(passage.text)
    first, last = (tokens.char_to_token(at) for at in (passage.start, passage.end - 1))
    vector = np.asarray(states[first : last + 1]).mean(axis=0)
    return vector / np.linalg.norm(vector)


def batched(model, size, passages, sort=True):
    order = list(range(len(passages)))
    if sort:
        order.sort(key=lambda index: len(tokenizer(passages[index].text).input_ids))
    vectors = np.empty((len(passages), WIDTH), np.float32)
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        tokens = tokenizer([passages[at].text for at in batch], padding=True, return_tensors="np")
        states = model({name: tokens[name] for name in ("input_ids", "attention_mask")})
        vectors[batch] = [
            pooled(passages[at], rows) for at, rows in zip(batch, states, strict=True)
        ]
    return vectors


def rivals():
    """The baseline, and then the peers: all in fp32, on every core."""
    import onnxruntime  # only after polarwatch has turned off its usage reports

    torch.set_num_threads(CORES)
    bert = pretrained_bert()

    @torch.inference_mode()
    def eager(inputs):
        return bert(**{name: torch.from_numpy(one) for name, one in inputs.items()})[0]

    def export(folder):
        example = tuple(torch.ones(2, 8, dtype=torch.int64) for _ in range(2))
        axes = [{0: "texts", 1: "length"}] * 2
        torch.onnx.export(bert, example, folder / "bert.onnx", dynamic_shapes=axes, verbose=False)

    graph = cached(f"stock-bert-{BERT.revision[:12]}", export) / "bert.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    settings = {"INFERENCE_NUM_THREADS": CORES, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(graph, "CPU", settings)
    sentences = SentenceTransformer(str(BERT.folder()), device="cpu")

    def by_sentences(passages):
        texts = [one.text for one in passages]
        states = sentences.encode(texts, batch_size=16, output_value="token_embeddings")
        return np.array(list(map(pooled, passages, states)))

    return {
        "baseline": partial(batched, eager, 32, sort=False),
        "ONNX Runtime": partial(batched, lambda inputs: session.run(None, inputs)[0], 16),
        "OpenVINO": partial(batched, lambda inputs: compiled(inputs)[0], 16),
        "sentence-transformers": by_sentences,
    }


def matrix_rate(rows=512, products=48):
    """The most operations a second in bare int8 products, with the weights in each core's cache."""
    op, rng = openvino.opset13, np.random.default_rng(0)
    integers = op.constant(rng.integers(-63, 64, (WIDTH, WIDTH), dtype=np.int8))
    weights = op.multiply(op.convert(integers, "f32"), np.full((WIDTH, 1), 1e-3, np.float32))
    values = start = op.parameter([1, rows, WIDTH], np.float32)
    for _ in range(products):
        rounded = op.fake_quantize(values, *map(np.float32, (0, 255, 0, 255)), 256)
        values = op.matmul(rounded, weights, False, True)
    settings = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES}
    compiled = openvino.Core().compile_model(openvino.Model([values], [start]), "CPU", settings)
    requests = [compiled.create_infer_request() for _ in range(CORES)]
    ones, seconds = np.ones((1, rows, WIDTH), np.float32), []
    for _ in range(40):
        began = time.perf_counter()
        for request in requests:
            request.start_async(ones)
        for request in requests:
            request.wait()
        seconds.append(time.perf_counter() - began)
    return CORES * products * 2 * rows * WIDTH**2 / min(seconds)


def operations(passage):
    """In the linear maps that the encoder needs for it, without padding."""
    tokens, pieces = map(len, window(passage))
    layer, keys_and_values = 4 * WIDTH**2 + 2 * WIDTH * NEURONS, 2 * WIDTH**2
    last = tokens * keys_and_values + pieces * (layer - keys_and_values)
    return 2 * (tokens * (LAYERS - 1) * layer + last)


def race(ours, others, items):
    """Items a second, and outputs. Ours runs after each of the others, so noise falls on all."""
    ours(items)  # it generates code for each new shape
    for other in others.values():
        other(items[:16])
    rates, outputs = defaultdict(list), defaultdict(dict)
    for index, part in enumerate(np.array_split(np.array(items, object), ROUNDS)):
        for other in others.items():
            for name, run in (other, ("default", ours)):
                began = time.perf_counter()
                outputs[name][index] = run(list(part))
                rates[name].append(len(part) / (time.perf_counter() - began))
    rates = {name: len(own) / sum(1 / rate for rate in own) for name, own in rates.items()}
    print(*(f"{name}: {rate:.1f}/s" for name, rate in rates.items()), sep=", ", file=sys.stderr)
    return rates, {
        name: [one for part in parts.values() for one in part] for name, parts in outputs.items()
    }


def encoder_rows(passages, on_side_a):
    encoder = load_encoder()
    rates, vectors = race(encoder.embed, rivals(), passages)
    exact = np.array(vectors.pop("baseline"))
    faults = {
        name: accuracy_failure(np.array(found), exact, np.array(on_side_a))
        for name, found in vectors.items()
    }
    fault, rate = faults.pop("default"), rates["default"]
    cosine = (vectors["default"] * exact).sum(axis=1).mean()
    gate = f"gate failed: {fault}" if fault else f"gate passed, mean cosine {cosine:.4f}"
    ratio = rate / rates["baseline"]
    result = f"{ratio:.2f} times ({rate:.1f} snippets a second on {encoder.backend}); {gate}"
    met = ratio >= TARGET and not fault
    yield "encoder against the baseline, gate passed", result, f"{TARGET} times", met

    peer = max((name for name, fault in faults.items() if not fault), key=rates.get)
    ratio = rate / rates[peer]
    result = f"{ratio:.2f} times ({peer}, {rates[peer]:.1f} snippets a second)"
    yield "against the fastest stock peer that passes the gate", result, "2.8 times", ratio >= 2.8

    if encoder.backend is Backend.OPENVINO:
        used, most = rate * np.mean(list(map(operations, passages))), matrix_rate()
        result = f"{used / most:.0%} of {most / 1e9:,.0f} billion operations a second"
        yield "share of the CPU's measured int8 matrix rate", result, "none", True


def regard_rows(texts):
    scorer = load_scorer()
    rates, spans = race(scorer.score, {"eager fp32": load_scorer("torch").raw_scores}, texts)
    exact = spans["eager fp32"]
    given = scorer.raw_scores(texts, [[(span.start, span.end) for span in own] for own in exact])
    found, expected = (
        np.array([[getattr(span, axis) for axis in AXES] for own in scored for span in own])
        for scored in (given, exact)
    )
    close = (abs(found - expected).max(axis=1) <= 0.05).mean()
    ratio = rates["default"] / rates["eager fp32"]
    result = (
        f"{ratio:.2f} times ({rates['default']:.1f} records a second); "
        f"all three scores within 0.05 for {close:.2%} of {len(found):,} spans"
    )
    yield "regard against its eager fp32 self", result, "3 times, 99%", ratio >= 3 and close >= 0.99


def main(corpus=None, count=SNIPPETS):
    passages, on_side_a = from_corpus(corpus, int(count)) if corpus else synthetic(count)
    missed, texts = False, [one.text for one in passages[:REGARD_SNIPPETS]]
    for rows in encoder_rows(passages, on_side_a), regard_rows(texts):
        for measure, result, target, met in rows:
            print(measure, result, target, sep="\t", flush=True)
            missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

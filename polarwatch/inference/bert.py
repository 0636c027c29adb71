"""BERT, arranged to give vectors for a few tokens of each text."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModel
from transformers.utils import logging

from polarwatch.inference.hub import BERT


def pretrained_bert() -> nn.Module:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model: nn.Module = AutoModel.from_pretrained(BERT.folder(), add_pooling_layer=False)
    return model.eval()


class KeywordBert(nn.Module):
    """Runs the last layer only for the tokens at the positions in `picks`. Token 0 is padding."""

    def __init__(self) -> None:
        super().__init__()
        bert = pretrained_bert()
        self.embeddings = bert.get_submodule("embeddings")
        self.layers = nn.ModuleList(map(_Layer, bert.get_submodule("encoder.layer").children()))

    def forward(self, tokens: Tensor, picks: Tensor) -> Tensor:
        """Ids (texts, length) and positions (texts, mentions, pieces) give (texts, mentions, 768).

        A mention's vector is the sum over its pieces. Position 0 is padding too.
        """
        *body, last = self.layers
        hidden = self.embeddings(tokens)
        mask = (tokens == 0)[:, None, None, :].to(hidden.dtype) * -10_000
        for layer in body:
            hidden = layer(hidden, hidden, mask)
        selected = hidden.gather(1, picks.flatten(1).unsqueeze(-1).expand(-1, -1, hidden.shape[-1]))
        states: Tensor = last(selected, hidden, mask).unflatten(1, picks.shape[1:]).float()
        return (states * (picks != 0).unsqueeze(-1).float()).sum(2)


class _Layer(nn.Module):
    """A BERT layer that computes queries only for the selected tokens."""

    HEADS = 12

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.query = layer.get_submodule("attention.self.query")
        self.key = layer.get_submodule("attention.self.key")
        self.value = layer.get_submodule("attention.self.value")
        self.attention_output = layer.get_submodule("attention.output")
        self.intermediate = layer.get_submodule("intermediate")
        self.output = layer.get_submodule("output")

    def forward(self, selected: Tensor, hidden: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            projected.unflatten(-1, (self.HEADS, -1)).transpose(1, 2)
            for projected in (self.query(selected), self.key(hidden), self.value(hidden))
        )
        context = scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
        attended = self.attention_output(context, selected)
        result: Tensor = self.output(self.intermediate(attended), attended)
        return result

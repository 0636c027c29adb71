"""Pretrained models, from the Hugging Face hub or its local cache."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polarwatch.records import InputError


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str  # a commit, so that the same name always means the same weights

    def file(self, filename: str) -> Path:
        """The file's local path. The network is used only the first time."""
        from huggingface_hub import hf_hub_download

        with suppress(FileNotFoundError):
            return Path(
                hf_hub_download(self.name, filename, revision=self.revision, local_files_only=True)
            )
        try:
            return Path(hf_hub_download(self.name, filename, revision=self.revision))
        except Exception as error:
            raise InputError(
                f"Could not download {filename} of {self.name} from the Hugging Face hub. Check "
                "the connection and try again, name a mirror in HF_ENDPOINT, or copy the Hugging "
                "Face cache (HF_HOME) from a machine where polarwatch has run.\n"
                f"The last error was: {error}"
            ) from error

    def folder(self) -> Path:
        """A folder with the weights, for `from_pretrained`."""
        self.file("config.json")
        return self.file("model.safetensors").parent


BERT = Pretrained("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")

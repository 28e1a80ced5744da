"""CTranslate2 with the weights of a stock `transformer`. It is no dependency of ours."""

import time
from pathlib import Path

import ctranslate2
import torch
from fairseq.data import Dictionary, data_utils


class Peer:
    """checkpoint: one that the benchmark wrote itself, since it is unpickled."""

    def __init__(self, data: Path, checkpoint: Path, folder: Path) -> None:
        converter = ctranslate2.converters.FairseqConverter(
            str(checkpoint), str(data), unsafe_deserialization=True
        )
        self._translator = ctranslate2.Translator(
            converter.convert(str(folder)),
            device="cuda" if torch.cuda.is_available() else "cpu",
            compute_type="float32",
            intra_threads=torch.get_num_threads(),
        )
        source, target = data_utils.infer_language_pair(data)
        words = Dictionary.load(str(data / f"dict.{source}.txt"))
        lines = data_utils.load_indexed_dataset(str(data / f"test.{source}-{target}.{source}"))
        self._sources = [words.string(lines[line]).split() for line in range(len(lines))]

    def translate(self, beam: int, batch: int, longest: int) -> tuple[float, None, list[list[str]]]:
        """The fields of a `Decoding`."""
        start = time.perf_counter()
        found = self._translator.translate_batch(
            self._sources, beam_size=beam, max_batch_size=batch, max_decoding_length=longest
        )
        return len(found) / (time.perf_counter() - start), None, [each.hypotheses[0] for each in found]
